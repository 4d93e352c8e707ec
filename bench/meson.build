workloads = meson.project_source_root() / 'fixtures/workloads'
bench_variants = {
  'native': {},
  'leakloop': {'c_args': ['-DWITH_LEAKLOOP'], 'dependencies': [leakloop_dep]},
}
if get_option('b_sanitize') == 'none' and cc.has_link_argument('-fsanitize=leak')
  bench_variants += {'lsan': {'link_args': ['-fsanitize=leak']}}
endif

bench_programs = []
foreach workload : ['alloc_storm', 'map_storm', 'mlp_step', 'empty']
  foreach variant, settings : bench_variants
    bench_programs += executable(
      workload + '-' + variant,
      'driver.c',
      workloads / workload + '.c',
      include_directories: include_directories('../fixtures/workloads'),
      # Otherwise where a loop happens to lie in each program outweighs what is measured.
      c_args: ['-falign-functions=64', '-falign-loops=64', settings.get('c_args', [])],
      link_args: settings.get('link_args', []),
      dependencies: [threads_dep, settings.get('dependencies', [])],
      build_by_default: false,
    )
  endforeach
endforeach

benchmark(
  'cost',
  python,
  args: [files('cost.py'), meson.current_build_dir()],
  depends: bench_programs,
  verbose: true,
  timeout: 1200,
)

benchmark(
  'holders',
  executable(
    'holders',
    'holders.c',
    include_directories: include_directories('../fixtures/workloads'),
    dependencies: leakloop_dep,
    build_by_default: false,
  ),
  env: {'MALLOC_PERTURB_': '0'},
  verbose: true,
  timeout: 600,
)
