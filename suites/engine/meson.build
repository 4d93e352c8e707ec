# The gate shares this library. It is linked to no engine, so that a patched one can take its place.
engine_support_lib = static_library(
  'engine_support',
  'support/assertions.c',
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
  dependencies: check_dep,
)
engine_support_dep = declare_dependency(
  link_with: engine_support_lib,
  include_directories: [engine_includes, include_directories('.')],
  dependencies: [check_dep, m_dep],
)

# The matrices are tiny, so OpenBLAS's workers would only spin.
engine_test_env = {'OPENBLAS_NUM_THREADS': '1'}

engine_test_link_args = {
  'faults': ['-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=free'],
}
foreach name : ['autograd', 'errors', 'faults', 'metric', 'ops', 'optimizers', 'sharded']
  program = executable(
    'test_' + name,
    'test_' + name + '.c',
    dependencies: [engine_support_dep, engine_dep],
    link_args: engine_test_link_args.get(name, []),
  )
  test(name, program, suite: 'engine', env: engine_test_env, timeout: 600)
endforeach
