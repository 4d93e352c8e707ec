# Compiled once, and linked both here and to each patched engine in fixtures/regressions.
gate_lib = static_library(
  'gate_loops',
  'autograd_loops.c',
  'error_loops.c',
  'gate.c',
  'metric_loops.c',
  'op_loops.c',
  'optimizer_loops.c',
  'sharded_loops.c',
  c_args: engine_c_args,
  dependencies: [
    engine_support_dep.partial_dependency(compile_args: true, includes: true),
    leakloop_dep.partial_dependency(compile_args: true, includes: true),
  ],
)
gate_dep = declare_dependency(
  link_whole: gate_lib,
  dependencies: [leakloop_dep, engine_support_dep],
)

gate_exe = executable('gate', dependencies: [gate_dep, engine_dep])
test('gate', gate_exe, suite: 'leaks', env: engine_test_env, timeout: 600)
test(
  'gate on opencl',
  gate_exe,
  args: on_opencl,
  suite: ['leaks', 'device'],
  env: opencl_test_env,
  timeout: 600,
)

test(
  'gate coverage',
  python,
  args: [files('test_coverage.py'), engine_root / 'include', leakloop_exe, gate_exe],
  suite: 'scripted',
  env: engine_test_env,
  timeout: 600,
)
