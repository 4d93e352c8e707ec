project(
  'leakloop',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.0.0',
  default_options: ['c_std=c11', 'cpp_std=c++17', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
# A plain char would be unsigned on Arm.
add_project_arguments('-D_GNU_SOURCE', '-fsigned-char', language: 'c')
add_project_arguments(
  cc.get_supported_arguments('-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla'),
  language: 'c',
)

m_dep = cc.find_library('m')
threads_dep = dependency('threads')

# A parent project wants the harness alone, unless it asks for more.
wants_engine = get_option('engine').disable_auto_if(meson.is_subproject())
wants_tests = get_option('tests').disable_auto_if(meson.is_subproject())
blas_dep = dependency('openblas', required: wants_engine)
check_dep = dependency('check', required: wants_tests)
python = find_program('python3', required: wants_tests)

build_engine = blas_dep.found()
build_tests = check_dep.found() and python.found()

subdir('harness')
if build_engine
  subdir('engine')
endif
if build_tests
  have_cpp = add_languages('cpp', native: false, required: get_option('tests'))
  subdir('suites')
  subdir('bench')
  subdir('examples')
endif
if build_engine and build_tests
  subdir('fixtures/regressions')
endif
