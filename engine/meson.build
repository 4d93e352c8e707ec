# Paths, not files(), because fixtures/regressions picks out the object that each patch replaces.
engine_sources = [
  'autograd/backward.c',
  'autograd/gradient_sum.c',
  'autograd/graph.c',
  'autograd/hooks.c',
  'autograd/tensor_map.c',
  'backends/cpu.c',
  'backends/default.c',
  'core/compute.c',
  'core/error.c',
  'core/memory.c',
  'core/shape.c',
  'core/temporaries.c',
  'core/tensor.c',
  'ops/arithmetic.c',
  'ops/conv1d.c',
  'ops/layout.c',
  'ops/losses.c',
  'ops/matmul.c',
  'ops/pad.c',
  'ops/pointwise.c',
  'ops/reductions.c',
  'ops/softmax.c',
  'optim/adagrad.c',
  'optim/adam.c',
  'optim/optimizer.c',
  'optim/rmsprop.c',
  'optim/rule.c',
  'optim/sgd.c',
  'wrappers/metric.c',
  'wrappers/sharded.c',
]
engine_root = meson.current_source_dir()
engine_includes = include_directories('include')
engine_private_includes = include_directories('.')
# Blame needs files, lines and inlined calls, even in a release build.
engine_c_args = ['-g']
engine_libraries = [blas_dep, m_dep]

engine_lib = static_library(
  'engine',
  engine_sources,
  c_args: engine_c_args,
  include_directories: [engine_includes, engine_private_includes],
  dependencies: engine_libraries,
)
engine_dep = declare_dependency(link_with: engine_lib, include_directories: engine_includes)
