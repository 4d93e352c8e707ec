holders_plugin = shared_module('holders_plugin', 'plugin.c')

holder_tests = {
  'causes': 'test_causes.c',
  'harm': 'test_harm.c',
  'kinds': 'test_kinds.c',
  'limits': 'test_limits.c',
  'losses': 'test_losses.c',
  'paths': 'test_paths.c',
  'roots': 'test_roots.c',
  'threads': 'test_threads.c',
}
if have_cpp
  holder_tests += {'cpp': 'test_cpp.cc'}
endif
foreach name, source : holder_tests
  program = executable(
    'test_holders_' + name,
    source,
    c_args: '-DPLUGIN_PATH="@0@"'.format(holders_plugin.full_path()),
    dependencies: harness_support_dep,
  )
  test(
    'holders_' + name,
    program,
    depends: holders_plugin,
    suite: 'holders',
    env: harness_test_env,
    timeout: 600,
  )
endforeach

if opencl_loader.found() and have_opencl_meter
  test(
    'holders_opencl',
    executable(
      'test_holders_opencl',
      'test_opencl.c',
      dependencies: [harness_support_dep, opencl_loader],
    ),
    suite: ['holders', 'device'],
    env: harness_test_env + {'POCL_CACHE_DIR': meson.current_build_dir() / 'kernel-cache'},
    timeout: 600,
  )
endif
