test('order', python, args: ['-B', files('test_order.py')], suite: ['structure', 'scripted'])
test('links', python, args: ['-B', files('test_links.py')], suite: ['structure', 'scripted'])

# A sanitizer adds calls of its own to every function.
if get_option('b_sanitize') == 'none' and host_machine.cpu_family() == 'x86_64'
  test(
    'hooks',
    python,
    args: ['-B', files('test_hooks.py')],
    env: {'LIBRARY': leakloop_lib.full_path()},
    depends: leakloop_lib,
    suite: ['structure', 'scripted'],
  )
endif
