if build_cuda
  subdir('stand_in')
  stand_in_paths = [
    '-DDRIVER_PATH="@0@"'.format(stand_in_driver.full_path()),
    '-DCUPTI_PATH="@0@"'.format(stand_in_cupti.full_path()),
    '-DRUNTIME_PATH="@0@"'.format(stand_in_runtime.full_path()),
  ]
  # test_joining loads the driver itself.
  linked_with = {
    'calls': stand_in_driver,
    'joining': [],
    'kinds': stand_in_driver,
    'levels': stand_in_driver,
  }
  foreach name, libraries : linked_with
    program = executable(
      'test_' + name,
      'test_' + name + '.c',
      c_args: stand_in_paths,
      link_with: libraries,
      dependencies: [harness_support_dep, stand_in_headers],
    )
    test(
      'stand-in ' + name,
      program,
      depends: [stand_in_cupti, stand_in_runtime],
      env: stand_in_env,
      suite: 'cuda',
      timeout: 600,
    )
  endforeach
endif

# Compiled either way, so that it cannot rot.
bare_driver = shared_module('cuda', 'stand_in_bare_driver.c')
test_absent = executable(
  'test_absent',
  'test_absent.c',
  c_args: '-DDRIVER_PATH="@0@"'.format(bare_driver.full_path()),
  dependencies: harness_support_dep,
)
if not build_cuda
  test('no toolkit', test_absent, depends: bare_driver, env: harness_test_env, suite: 'cuda')
endif
