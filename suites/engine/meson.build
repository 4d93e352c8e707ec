# The gate shares this library. It is linked to no engine, so that a patched one can take its place.
engine_support_lib = static_library(
  'engine_support',
  'support/assertions.c',
  'support/device.c',
  'support/error_cases.c',
  'support/failing_backend.c',
  'support/model.c',
  'support/op_cases.c',
  'support/optimizer_cases.c',
  'support/owned.c',
  'support/runner.c',
  'support/samples.c',
  'support/torch_reference.c',
  c_args: [
    engine_c_args,
    '-DTORCH_REFERENCE_PATH="@0@"'.format(meson.current_source_dir() / 'torch_reference.txt'),
  ],
  include_directories: engine_includes,
  dependencies: suite_dep,
)
engine_support_dep = declare_dependency(
  link_with: engine_support_lib,
  include_directories: [engine_includes, include_directories('.')],
  dependencies: [suite_dep],
)

# The matrices are tiny, so OpenBLAS's workers would only spin.
engine_test_env = {'OPENBLAS_NUM_THREADS': '1'}

# What a test on the device adds. They share one kernel cache, so a build compiles the kernels once.
on_opencl = ['--device', 'opencl']
opencl_test_env = engine_test_env + {'POCL_CACHE_DIR': meson.global_build_root() / 'kernel-cache'}

engine_test_devices = {
  'autograd': ['cpu', 'opencl'],
  'errors': ['cpu', 'opencl'],
  'faults': ['cpu', 'opencl'],
  'metric': ['cpu', 'opencl'],
  'ops': ['cpu', 'opencl'],
  'optimizers': ['cpu', 'opencl'],
  'sharded': ['cpu', 'opencl'],
  'pool': ['cpu'],
  'backend': ['opencl'],
  'parity': ['opencl'],
}
engine_test_link_args = {
  'faults': ['-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=free'],
}
engine_test_programs = {}
foreach name, devices : engine_test_devices
  program = executable(
    'test_' + name,
    'test_' + name + '.c',
    include_directories: engine_private_includes,
    dependencies: [engine_support_dep, engine_dep, threads_dep],
    link_args: engine_test_link_args.get(name, []),
  )
  engine_test_programs += {name: program}
  if 'cpu' in devices
    test(name, program, suite: 'engine', env: engine_test_env, timeout: 600)
  endif
  if 'opencl' in devices
    test(
      name + ' on opencl',
      program,
      args: on_opencl,
      suite: ['engine', 'device'],
      # The slow case is about the host's stack, and would take millions of launches.
      env: opencl_test_env + {'CK_EXCLUDE_TAGS': 'slow'},
      timeout: 600,
    )
  endif
endforeach

test(
  'device choice',
  python,
  args: [files('test_device_choice.py'), engine_test_programs['parity']],
  suite: ['engine', 'device'],
  env: opencl_test_env,
  timeout: 600,
)
