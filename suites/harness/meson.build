harness_support_dep = declare_dependency(
  link_with: static_library(
    'harness_support',
    'support/loops.c',
    dependencies: [suite_dep, jansson_dep],
    include_directories: public_include,
  ),
  include_directories: include_directories('support'),
  dependencies: [leakloop_dep, suite_dep, jansson_dep, threads_dep, dl_dep],
)

# Meson would have malloc fill every block, which makes the huge ones resident.
harness_test_env = {'MALLOC_PERTURB_': '0'}
if get_option('b_sanitize') != 'none'
  harness_test_env += {'CK_EXCLUDE_TAGS': 'unsanitized'}
endif

unit_tests = {'decision': [], 'parsing': [], 'ranges': '../../harness/hooks/ranges.c', 'verdict': [],
              'watch_policy': []}
foreach name, sources : unit_tests
  program = executable(
    'test_' + name,
    'test_' + name + '.c',
    sources,
    dependencies: [harness_core_dep, suite_dep, jansson_dep],
  )
  test(name, program, suite: 'units', timeout: 600)
endforeach

plugin = shared_module('plugin', 'support/plugin.c')
starting_plugin = shared_module('starting_plugin', 'support/starting_plugin.c',
                                dependencies: threads_dep)
loop_tests = {
  'blame': 'test_blame.c',
  'check_macro': 'test_check_macro.c',
  'harm': 'test_harm.c',
  'heap': 'test_heap.c',
  'loop': 'test_loop.c',
  'mappings': 'test_mappings.c',
  'objects': 'test_objects.c',
  'quick': 'test_quick.c',
  'ranks': 'test_ranks.c',
  'stress': 'test_stress.c',
  'suspects': 'test_suspects.c',
}
if have_cpp
  loop_tests += {'cpp': 'test_cpp.cc'}
endif
plugin_paths = [
  '-DPLUGIN_PATH="@0@"'.format(plugin.full_path()),
  '-DSTARTING_PLUGIN_PATH="@0@"'.format(starting_plugin.full_path()),
]
foreach name, source : loop_tests
  program = executable(
    'test_' + name,
    source,
    c_args: plugin_paths,
    dependencies: harness_support_dep,
    export_dynamic: true,
  )
  test(
    name,
    program,
    depends: [plugin, starting_plugin],
    suite: name in ['harm', 'stress'] ? 'stress' : 'harness',
    env: harness_test_env,
    timeout: 600,
  )
endforeach

opencl_tests = {}
if opencl_loader.found()
  opencl_tests += {'opencl_dlopen': opencl_api}
  opencl_tests += have_opencl_meter ? {'opencl': opencl_loader} : {}
endif
foreach name, opencl : opencl_tests
  program = executable(
    'test_' + name,
    'test_' + name + '.c',
    c_args: '-DHAVE_OPENCL_METER=@0@'.format(have_opencl_meter.to_int()),
    dependencies: [harness_support_dep, opencl],
  )
  test(
    name,
    program,
    suite: 'device',
    env: harness_test_env + {'POCL_CACHE_DIR': meson.current_build_dir() / 'kernel-cache'},
    timeout: 600,
  )
endforeach

# What ci/gpu runs on a GPU. A library that is built with a sanitizer cannot be preloaded into it.
if 'opencl' in opencl_tests and get_option('b_sanitize') == 'none'
  test(
    'gpu scenarios on opencl',
    python,
    args: ['-B', files('../gpu/prove.py'), leakloop_exe, '--cpu', '--only', 'opencl'],
    env: harness_test_env + {'POCL_CACHE_DIR': meson.current_build_dir() / 'kernel-cache'},
    suite: ['device', 'scripted'],
    timeout: 600,
  )
endif

mixes = executable(
  'mixes-test',
  'mixes/heap.c',
  'mixes/main.c',
  'mixes/pattern.c',
  dependencies: leakloop_dep,
)
test('mixes', mixes, suite: 'mixes', env: harness_test_env, timeout: 600)

test('mixes_quick', mixes, args: ['1000', '0', 'quick'], suite: 'mixes', env: harness_test_env,
     timeout: 600)

specimen = executable('specimen', 'command/specimen.c', dependencies: leakloop_dep)
test(
  'run',
  python,
  args: ['-B', files('command/test_run.py')],
  env: {'COMMAND': leakloop_exe.full_path(), 'SPECIMEN': specimen.full_path()},
  depends: [leakloop_exe, specimen],
  suite: 'command',
  timeout: 600,
)
# They build plain programs of their own.
with_own_programs = ['remarks', 'reserves', 'entry_points']
with_own_programs += have_detours ? ['watch', 'symbol_server', 'address_limits'] : []
foreach name : get_option('b_sanitize') == 'none' ? with_own_programs : []
  test(
    name,
    python,
    args: ['-B', files('command/test_' + name + '.py')],
    env: harness_test_env + {'COMMAND': leakloop_exe.full_path()},
    depends: leakloop_exe,
    suite: 'command',
    timeout: 600,
  )
endforeach
listener = executable('listener', 'command/listener.c', dependencies: leakloop_dep)
test(
  'signals',
  python,
  args: ['-B', files('command/test_signals.py')],
  env: {'COMMAND': leakloop_exe.full_path(), 'LISTENER': listener.full_path()},
  depends: [leakloop_exe, listener],
  suite: 'command',
  timeout: 600,
)
test(
  'installed',
  python,
  args: ['-B', files('command/test_installed.py')],
  env: {'SOURCE': meson.project_source_root()},
  suite: 'installed',
  priority: 1,
  timeout: 600,
)
