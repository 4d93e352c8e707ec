# The meter needs no toolkit. Its tests do: the stand-ins are compiled from the real headers.
cuda_include_args = []
foreach folder : ['include', 'extras/CUPTI/include']
  if fs.is_dir(get_option('toolkit_root') / folder)
    cuda_include_args += '-isystem' + get_option('toolkit_root') / folder
  endif
endforeach

cuda_release = 0
if get_option('cuda').allowed() and cc.check_header('cupti.h', args: cuda_include_args)
  cuda_release = cc.compute_int(
    'CUDA_VERSION / 1000',
    prefix: '#include <cuda.h>',
    args: cuda_include_args,
  )
endif
if not get_option('cuda').require(
  cuda_release >= 12,
  error_message: 'no CUPTI headers of CUDA 12 or later; set -Dtoolkit_root',
).allowed()
  subdir_done()
endif
cuda_headers = declare_dependency(compile_args: cuda_include_args)

static_library(
  'declarations',
  'declarations.c',
  include_directories: harness_include,
  dependencies: cuda_headers,
)

subdir('stand_in')
stand_in_paths = [
  '-DDRIVER_PATH="@0@"'.format(stand_in_driver.full_path()),
  '-DCUPTI_PATH="@0@"'.format(stand_in_cupti.full_path()),
  '-DSTAND_IN_FOLDER="@0@/"'.format(stand_in_folder),
  '-DRUNTIME_PATH="@0@"'.format(stand_in_runtime.full_path()),
]
# test_joining loads the driver itself.
foreach name : ['caches', 'calls', 'joining', 'kinds', 'levels', 'pools']
  program = executable(
    'test_' + name,
    'test_' + name + '.c',
    c_args: stand_in_paths,
    link_with: name == 'joining' ? [] : stand_in_driver,
    dependencies: [harness_support_dep, stand_in_headers],
  )
  test(
    'stand-in ' + name,
    program,
    depends: [stand_in_cupti, stand_in_runtime, stand_in_libraries],
    env: stand_in_env,
    suite: 'cuda',
    timeout: 600,
  )
endforeach

# What ci/gpu runs on a GPU. A library that is built with a sanitizer cannot be preloaded into it.
stand_in_loops = executable(
  'stand-in-runtime-loops',
  '../../fixtures/gpu/runtime.c',
  link_with: stand_in_runtime,
  dependencies: [stand_in_headers, dl_dep],
)
if get_option('b_sanitize') == 'none'
  test(
    'gpu scenarios on the stand-in',
    python,
    args: ['-B', files('../gpu/prove.py'), leakloop_exe, '--stand-in', stand_in_loops,
           '--only', 'cudart', '--only', 'cupy'],
    depends: stand_in_cupti,
    env: stand_in_env,
    suite: ['cuda', 'scripted'],
    timeout: 600,
  )
  test(
    'stand-in watch',
    python,
    args: ['-B', files('test_watch.py')],
    depends: [leakloop_exe, stand_in_cupti, stand_in_runtime],
    env: stand_in_env + {
      'COMMAND': leakloop_exe.full_path(),
      'PYTHONPATH': meson.current_source_dir() / '../python',
    },
    suite: ['cuda', 'scripted'],
    timeout: 600,
  )
endif
