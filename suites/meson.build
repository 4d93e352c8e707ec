suite_dep = declare_dependency(
  include_directories: include_directories('support'),
  dependencies: [check_dep, m_dep],
)

subdir('harness')
subdir('cuda')
subdir('adoption')
subdir('field')
subdir('holders')
subdir('python')
subdir('reports')
subdir('structure')
if build_engine
  subdir('engine')
  subdir('leaks')
endif

# The suites that are Python programs would only have Valgrind check the interpreter. The mixes count
# verdicts over thousands of loops, which would take it an hour.
valgrind = find_program('valgrind', required: false)
if valgrind.found()
  add_test_setup(
    'valgrind',
    exe_wrapper: [
      valgrind,
      '--quiet',
      '--error-exitcode=99',
      '--fair-sched=yes',
      '--soname-synonyms=somalloc=nouserintercepts',
      '--leak-check=full',
      '--show-leak-kinds=definite',
      '--errors-for-leak-kinds=definite',
    ],
    env: {'CK_EXCLUDE_TAGS': 'unsanitized'},
    exclude_suites: ['command', 'installed', 'regressions', 'scripted', 'device', 'python', 'pytorch',
                     'reports', 'browser', 'mixes'],
    timeout_multiplier: 10,
  )
endif

jemalloc_dep = dependency('jemalloc', required: false)
if jemalloc_dep.found()
  jemalloc_file = jemalloc_dep.get_variable('libdir') / 'libjemalloc.so.2'
  add_test_setup(
    'jemalloc',
    env: {'LD_PRELOAD': leakloop_lib.full_path() + ':' + jemalloc_file},
    exclude_suites: ['installed', 'python', 'pytorch'],
  )
endif
