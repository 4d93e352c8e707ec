if get_option('b_sanitize') == 'none'
  test(
    'field runner',
    find_program('sh'),
    args: ['-c', 'exec "${TEST_PYTHON:-python3}" -B "$0"', files('test_field.py')],
    env: {'COMMAND': leakloop_exe.full_path()},
    depends: leakloop_exe,
    suite: 'python',
    timeout: 300,
  )
endif
