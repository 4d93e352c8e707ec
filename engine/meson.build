# Paths, not files(), because fixtures/regressions picks out the object that each patch replaces.
engine_sources = [
  'autograd/backward.c',
  'autograd/gradient_sum.c',
  'autograd/graph.c',
  'autograd/hooks.c',
  'autograd/tensor_map.c',
  'backends/cpu.c',
  'backends/default.c',
  'backends/pool.c',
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

engine_opencl_dep = dependency('OpenCL', required: false)
if engine_opencl_dep.found()
  engine_sources += ['backends/opencl/backend.c', 'backends/opencl/device.c']
  engine_libraries += [engine_opencl_dep, threads_dep]

  # The device compiles these at run time, so they go into the library as one string.
  kernel_source = ''
  foreach part : [
    'include/engine/formula.h',
    'backends/evaluate.h',
    'backends/opencl/arguments.h',
    'backends/opencl/kernels.cl',
  ]
    kernel_source += import('fs').read(part)
  endforeach
  kernel_source = kernel_source.replace('\\', '\\\\').replace('"', '\\"').replace('\n', '\\n')
  configure_file(
    output: 'kernel_source.h',
    configuration: {'KERNEL_SOURCE': '"' + kernel_source + '"'},
  )
else
  engine_sources += 'backends/opencl/absent.c'
endif

engine_lib = static_library(
  'engine',
  engine_sources,
  c_args: engine_c_args,
  include_directories: [engine_includes, engine_private_includes],
  dependencies: engine_libraries,
)
engine_dep = declare_dependency(link_with: engine_lib, include_directories: engine_includes)
