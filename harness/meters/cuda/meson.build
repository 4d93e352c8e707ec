# Without the toolkit's headers the meter still notices CUDA, so that it can refuse to pass blindly.
device_sources += files('cuda.c', 'ledger.c', 'places.c', 'presence.c')

fs = import('fs')
cuda_root = get_option('toolkit_root')
cuda_include_args = []
cuda_library_dirs = []
cupti_folder = cuda_root / 'lib64'
foreach folder : [cuda_root, cuda_root / 'extras/CUPTI']
  if fs.is_dir(folder / 'include')
    cuda_include_args += '-isystem' + folder / 'include'
  endif
  foreach library_dir : [folder / 'lib', folder / 'lib64']
    cuda_library_dirs += fs.is_dir(library_dir) ? [library_dir] : []
    cupti_folder = fs.exists(library_dir / 'libcupti.so') ? library_dir : cupti_folder
  endforeach
endforeach

cuda_release = 0
if get_option('cuda').allowed() and cc.check_header('cupti.h', args: cuda_include_args)
  cuda_release = cc.compute_int(
    'CUDA_VERSION / 1000',
    prefix: '#include <cuda.h>',
    args: cuda_include_args,
  )
endif
build_cuda = get_option('cuda').require(
  cuda_release >= 12,
  error_message: 'no CUPTI headers of CUDA 12 or later under ' + cuda_root + '; set -Dtoolkit_root',
).allowed()

if build_cuda
  cuda_headers = declare_dependency(compile_args: cuda_include_args)
  device_sources += files(
    'arrays.c',
    'callback.c',
    'calls.c',
    'contexts.c',
    'libraries.c',
    'watch.c',
  )
  device_headers += declare_dependency(
    compile_args: '-DCUPTI_FOLDER="@0@"'.format(cupti_folder),
    dependencies: cuda_headers,
  )
else
  device_sources += files('watch_absent.c')
endif
