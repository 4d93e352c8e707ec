# What makes each framework repeat its tests. These are installed as sources, since only the user's
# build has the framework. Each has its source, its flags for the linker, and CMake's usual targets
# for the framework.
mains = {
  'gtest_main': ['gtest_main.cc', [], ['GTest::gtest']],
  'gmock_main': ['gmock_main.cc', [], ['GTest::gmock']],
  'catch2_main': ['catch2_main.cc', [], ['Catch2::Catch2']],
  'doctest_main': ['doctest_main.cc', [], ['doctest::doctest']],
  'cmocka': ['cmocka.c', ['-Wl,--wrap=_cmocka_run_group_tests'], ['cmocka::cmocka']],
  'unity': [
    'unity.c',
    # A generated runner's tests are found by their names.
    ['-Wl,--wrap=UnityBegin,--wrap=UnityDefaultTestRun,--wrap=UnityTestRunner,--wrap=UnityConcludeTest',
     '-rdynamic', '-ldl'],
    ['unity::framework'],
  ],
}
mains_folder = get_option('datadir') / 'leakloop'

from_libdir = {}
foreach name, folder : {'bindir': get_option('bindir'), 'includedir': get_option('includedir'), 'mainsdir': mains_folder}
  from_libdir += {name: run_command(
    'realpath', '--canonicalize-missing', '--no-symlinks',
    '--relative-to', get_option('prefix') / get_option('libdir'), get_option('prefix') / folder,
    check: true,
  ).stdout().strip()}
endforeach

# Every path follows from the place of the file itself, so the install can be moved. The run path
# lets a program start with nothing else set.
pkgconfig_folder = get_option('libdir') / 'pkgconfig'
pkgconfig = from_libdir + {'version': meson.project_version()}
configure_file(
  input: 'leakloop.pc.in',
  output: 'leakloop.pc',
  configuration: pkgconfig + {'name': 'leakloop', 'main': ''},
  install_dir: pkgconfig_folder,
)

main_deps = {}
cmake_calls = []
foreach name, main : mains
  install_data(main[0], install_dir: mains_folder, install_tag: 'devel')
  main_deps += {name: declare_dependency(sources: main[0], link_args: main[1], dependencies: leakloop_dep)}
  meson.override_dependency('leakloop-' + name, main_deps[name])
  configure_file(
    input: 'leakloop.pc.in',
    output: 'leakloop-' + name + '.pc',
    configuration: pkgconfig + {
      'name': 'leakloop-' + name,
      'main': ' '.join(['-I${includedir}', '${mainsdir}' / main[0]] + main[1]),
    },
    install_dir: pkgconfig_folder,
  )
  cmake_calls += 'leakloop_add_main(@0@ @1@ "@2@" @3@)'.format(name, main[0], ';'.join(main[1]), ' '.join(main[2]))
endforeach

foreach file : ['leakloopConfig.cmake', 'leakloopConfigVersion.cmake']
  configure_file(
    input: file + '.in',
    output: file,
    configuration: pkgconfig + {'mains': '\n'.join(cmake_calls)},
    format: 'cmake@',
    install_dir: get_option('libdir') / 'cmake/leakloop',
  )
endforeach
