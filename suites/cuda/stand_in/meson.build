# They take the real libraries' names, by which the meter finds them, and are never installed.
stand_in_folder = meson.current_build_dir()
stand_in_headers = declare_dependency(
  include_directories: include_directories('.'),
  dependencies: [cuda_headers, threads_dep],
)
stand_in_driver = shared_library(
  'cuda',
  'stand_in_driver.c',
  'stand_in_memory.c',
  dependencies: stand_in_headers,
  soversion: 1,
)
stand_in_cupti = shared_library(
  'cupti',
  'stand_in_cupti.c',
  link_with: stand_in_driver,
  dependencies: stand_in_headers,
  soversion: cuda_release,
)
stand_in_runtime = shared_library(
  'stand_in_runtime',
  'stand_in_runtime.c',
  link_with: stand_in_driver,
  dependencies: stand_in_headers,
)
stand_in_libraries = []
foreach name : ['c10_cuda', 'torch_cuda', 'cudnn_graph', 'cublasLt']
  stand_in_libraries += shared_module(
    name,
    'stand_in_library.c',
    link_with: stand_in_driver,
    dependencies: stand_in_headers,
  )
endforeach
stand_in_env = harness_test_env + {'LD_LIBRARY_PATH': stand_in_folder}
if get_option('b_sanitize') != 'none'
  # The ASan of gcc 12 and clang 14 misreads a loaded library's thread-local block if it happens to
  # lie 16 bytes into a page, and its leak check then crashes.
  stand_in_env += {'ASAN_OPTIONS': 'intercept_tls_get_addr=0'}
endif
