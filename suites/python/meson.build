# A library that is built with a sanitizer cannot be preloaded into a plain interpreter.
if get_option('b_sanitize') != 'none'
  subdir_done()
endif

python_suites = {
  'python': ['causes', 'cures', 'harm', 'hidden', 'holders', 'loop', 'native_cures', 'noise',
             'plugin', 'pools', 'programs', 'same_holder', 'step', 'structure', 'watch', 'whole_run'],
  'pytorch': ['audit', 'jax', 'passes', 'pytorch', 'pytorch_causes', 'pytorch_cures', 'pytorch_watch',
              'ranks'],
  'installed': ['wheel'],
}
slow = ['passes', 'ranks', 'wheel']
foreach suite, names : python_suites
  foreach name : names
    # By way of a shell, so that the interpreter is chosen when the test runs.
    test(
      'python_' + name,
      find_program('sh'),
      args: ['-c', 'exec "${TEST_PYTHON:-python3}" -B "$0"', files('test_' + name + '.py')],
      env: {'COMMAND': leakloop_exe.full_path(), 'MALLOC_PERTURB_': '0'},
      depends: leakloop_exe,
      suite: [suite, name in slow ? 'slow' : 'fast'],
      priority: name in ['plugin', 'pytorch_watch'] ? 1 : 0,  # The longest start first.
      timeout: 900,
    )
  endforeach
endforeach
