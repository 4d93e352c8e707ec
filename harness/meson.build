public_include = include_directories('include')
harness_include = [public_include, include_directories('.')]

library_file_arg = '-DLIBRARY_FILE="libleakloop.so.0"'

# Its own frames must be walkable, and must not leap over a small stack's guard page.
library_args = cc.get_supported_arguments('-fasynchronous-unwind-tables', '-fstack-clash-protection')

library_folder = get_option('libdir')
command_folder = get_option('bindir')
if get_option('wheel')
  wheel_python = import('python').find_installation(pure: false)
  library_folder = wheel_python.get_install_dir(pure: false) / 'leakloop' / '_native'
  command_folder = library_folder
endif

libdw_dep = dependency('libdw', required: false)
jansson_dep = dependency('jansson', required: false)
sqlite_dep = dependency('sqlite3', version: '>=3.35', required: false)
missing = []
missing_debs = []
missing_rpms = []
foreach each : [
  [libdw_dep, 'libdw', 'libdw-dev', 'elfutils-devel'],
  [jansson_dep, 'Jansson', 'libjansson-dev', 'jansson-devel'],
  [sqlite_dep, 'SQLite 3.35', 'libsqlite3-dev', 'sqlite-devel'],
]
  if not each[0].found()
    missing += each[1]
    missing_debs += each[2]
    missing_rpms += each[3]
  endif
endforeach
if missing.length() > 0
  error('leakloop needs the headers of ' + ', '.join(missing) + '. Install them with',
        '`sudo apt-get install pkg-config ' + ' '.join(missing_debs) + '` or',
        '`sudo dnf install pkgconf ' + ' '.join(missing_rpms) + '`')
endif

# Only the headers: libdw is opened only when there is something to name.
libdw_headers = libdw_dep.partial_dependency(compile_args: true, includes: true)
dl_dep = cc.find_library('dl', required: false)

# What the command and the unit tests share with the library. It interposes nothing.
harness_core = static_library(
  'core',
  'base/ci_log.c',
  'base/files.c',
  'base/handles.c',
  'base/helpers.c',
  'base/limits.c',
  'base/numbered.c',
  'base/pages.c',
  'base/text.c',
  'model/exemptions.c',
  'model/known_holders.c',
  'model/options.c',
  'model/run_id.c',
  'model/style.c',
  'model/suppressions.c',
  'model/verdict_names.c',
  'result/causes.c',
  'result/flagged_holders.c',
  'result/fields.c',
  'result/memory_words.c',
  'result/words.c',
  'result/writer.c',
  'verdict/attribution.c',
  'verdict/cap.c',
  'verdict/climbs.c',
  'verdict/decision.c',
  'verdict/meter_history.c',
  'verdict/drift.c',
  'verdict/floors.c',
  'verdict/policy.c',
  'verdict/rate.c',
  'verdict/reasons.c',
  'verdict/refills.c',
  'verdict/rest.c',
  'verdict/rule.c',
  'verdict/same_holder.c',
  'verdict/schedule.c',
  'verdict/series.c',
  'verdict/shape.c',
  'verdict/structure.c',
  'verdict/watch_policy.c',
  include_directories: harness_include,
  gnu_symbol_visibility: 'hidden',
)
harness_core_dep = declare_dependency(link_with: harness_core, include_directories: harness_include)

# The library reads debug information in a loop, and the command under `watch`.
symbols_dep = declare_dependency(
  link_with: static_library(
    'symbols',
    'symbols/answers.c',
    'symbols/entries.c',
    'symbols/fields.c',
    'symbols/libdw.c',
    'symbols/lines.c',
    'symbols/locals.c',
    'symbols/places.c',
    'symbols/symbol_names.c',
    'symbols/symbol_table.c',
    'symbols/types.c',
    'symbols/wire.c',
    c_args: library_args,
    dependencies: [harness_core_dep, libdw_headers],
    gnu_symbol_visibility: 'hidden',
  ),
  dependencies: dl_dep,
)

# A sanitizer calls these before it has set up itself or the calling thread, so they are never
# instrumented.
interposers = static_library(
  'interposers',
  'base/loaded.c',
  'base/own_work.c',
  'hooks/heap/malloc.c',
  'hooks/heap/mallocx.c',
  'hooks/heap/operators.c',
  'hooks/heap/entry_points.c',
  'hooks/jumps.c',
  'hooks/next.c',
  'hooks/thread_start.c',
  include_directories: harness_include,
  c_args: ['-fno-builtin', '-fno-semantic-interposition', '-falign-functions=64', library_args],
  gnu_symbol_visibility: 'hidden',
  override_options: ['b_sanitize=none', 'optimization=2'],
)

# Each device meter adds its sources and the headers that they need.
device_sources = []
device_headers = []
subdir('meters/cuda')

opencl_loader = dependency('OpenCL', required: false)
opencl_api = opencl_loader.partial_dependency(compile_args: true, includes: true)
have_opencl_meter = get_option('opencl').require(
  cc.has_member('cl_icd_dispatch', 'clCreateBufferWithProperties',
                prefix: '#define CL_TARGET_OPENCL_VERSION 300\n#include <CL/cl_icd.h>',
                dependencies: opencl_api),
  error_message: 'it needs the headers of OpenCL 3.0',
).allowed()
device_sources += files('meters/opencl/presence.c')
if have_opencl_meter
  device_headers += opencl_api
  device_sources += files(
    'meters/opencl/blocking.c',
    'meters/opencl/in_flight.c',
    'meters/opencl/layer.c',
    'meters/opencl/objects.c',
    'meters/opencl/opencl.c',
  )
else
  device_sources += files('meters/opencl/left_out.c')
endif

subdir('arch')
subdir('python')

leakloop_lib = shared_library(
  'leakloop',
  'base/address_set.c',
  'base/fork.c',
  'base/lock.c',
  'base/memory.c',
  'base/thread_progress.c',
  'base/used_pages.c',
  'drivers/loop.c',
  'drivers/python/api.c',
  'drivers/python/binding.c',
  'drivers/python/blocks.c',
  'drivers/python/bounds.c',
  'drivers/python/object_facts.c',
  'drivers/python/containers.c',
  'drivers/python/excused.c',
  'drivers/python/garbage.c',
  'drivers/python/line_hook.c',
  'drivers/python/objects.c',
  'drivers/python/owners.c',
  'drivers/python/records.c',
  'drivers/python/search.c',
  'drivers/python/sites.c',
  'drivers/python/spelling.c',
  'drivers/python/stepping.c',
  'drivers/python/tracked.c',
  'drivers/python/tree.c',
  'drivers/python/variables.c',
  'drivers/python/watching.c',
  'drivers/python/weights.c',
  'drivers/suites/check.c',
  'drivers/suites/check_layout.c',
  'drivers/suites/cmocka.c',
  'drivers/suites/deadline.c',
  'drivers/suites/randomness.c',
  'drivers/suites/sections.c',
  'drivers/suites/suite.c',
  'drivers/watch/entries.c',
  'drivers/watch/allocations.c',
  'drivers/watch/namesakes.c',
  'drivers/watch/native.c',
  'drivers/watch/parent_steps.c',
  'drivers/watch/python_attention.c',
  'drivers/watch/python_codes.c',
  'drivers/watch/program.c',
  'drivers/watch/python_signals.c',
  'drivers/watch/python_steps.c',
  'drivers/watch/watch.c',
  'explain/cause.c',
  'explain/fix_location.c',
  'explain/eviction.c',
    'explain/finding.c',
  'explain/holders/classes.c',
  'explain/holders/representative.c',
  'explain/holders/reachability.c',
  'explain/holders/folding.c',
  'explain/holders/frames.c',
  'explain/holders/graph.c',
  'explain/holders/hints.c',
  'explain/holders/library_caches.c',
  'explain/holders/locals.c',
  'explain/holders/losses.c',
  'explain/holders/members.c',
  'explain/holders/names.c',
  'explain/holders/older.c',
  'explain/holders/others.c',
  'explain/holders/ranking.c',
  'explain/holders/reach.c',
  'explain/holders/process_copy.c',
  'explain/holders/competing_roots.c',
  'explain/holders/roots.c',
  'explain/holders/search.c',
  'explain/holders/snapshot.c',
  'explain/holders/sweep.c',
  'explain/holders/site_blocks.c',
  'explain/holders/wording.c',
  'explain/python_objects.c',
  'explain/reserves.c',
  'explain/source.c',
  'explain/tokens.c',
  'hooks/checker_mark.c',
  'hooks/heap/blocks.c',
  'hooks/heap/callers.c',
  'hooks/heap/block_table.c',
  'hooks/heap/give_way.c',
  'hooks/heap/ledger.c',
  'hooks/heap/origins.c',
  'hooks/heap/peak.c',
  'hooks/heap/profile.c',
  'hooks/heap/rebinding.c',
  'hooks/heap/sanitizer.c',
  'hooks/heap/shadow.c',
  'hooks/holdings.c',
  'hooks/mappings.c',
  'hooks/program_break.c',
  'hooks/ranges.c',
  'hooks/reserves.c',
  'hooks/segments.c',
  'hooks/threads.c',
  'hooks/waits.c',
  'session/meter_state.c',
  'session/configure.c',
  'session/describe.c',
  'session/graphs.c',
  'session/explanations.c',
  'session/inspection.c',
  'session/high_water.c',
  'session/last_interval.c',
  'session/look.c',
  'session/passes.c',
  'session/shortage.c',
  'session/measurement.c',
  'session/metering.c',
  'session/notes.c',
  'session/outcome.c',
  'session/pace.c',
  'session/process.c',
  'session/remarks/suppressed.c',
  'session/remarks/kept_data.c',
  'session/remarks/levels.c',
  'session/remarks/remarks.c',
  'session/result_file.c',
  'session/same_holder.c',
  'session/stack_sampling.c',
  'session/terminal.c',
  'session/unsettled.c',
  'session/watch_findings.c',
  'session/watching.c',
  'meters/children.c',
  'meters/descriptors.c',
  'meters/faults.c',
  'meters/footprint.c',
  'meters/fill.c',
  'meters/gauges.c',
  'meters/guarded.c',
  'meters/heap.c',
  'meters/kernel_counts.c',
  'meters/mmap.c',
  'meters/other_threads.c',
  'meters/skipped.c',
  'meters/table.c',
  'meters/threads.c',
  'meters/touched.c',
  'meters/unaccounted.c',
  'stacks/capture.c',
  'stacks/cells.c',
  'stacks/lasting.c',
  'stacks/modules.c',
  'stacks/python_frames.c',
  'stacks/queries.c',
  'stacks/room.c',
  'stacks/stacks.c',
  'stacks/peak_by_stack.c',
  'stacks/symbols.c',
  'stacks/vendored.c',
  'stacks/walk.c',
  arch_sources,
  device_sources,
  c_args: [library_file_arg, library_args],
  link_whole: interposers,
  dependencies: [harness_core_dep, symbols_dep, device_headers, dl_dep, threads_dep],
  # Lazy binding would run the loader inside malloc; unloading would leave its hooks dangling.
  link_args: [
    '-Wl,-z,now',
    '-Wl,-z,nodelete',
    '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
  ],
  gnu_symbol_visibility: 'hidden',
  soversion: 0,
  version: get_option('wheel') ? '0' : '0.1.0', # A wheel cannot hold a link.
  install: true,
  install_dir: library_folder,
)
leakloop_dep = declare_dependency(
  link_with: leakloop_lib,
  include_directories: public_include,
  variables: {'mainsdir': meson.current_source_dir() / 'mains'},
)
meson.override_dependency('leakloop', leakloop_dep)

subdir('include')
subdir('mains')

libdir_from_bindir = run_command(
  'realpath', '--canonicalize-missing', '--no-symlinks',
  '--relative-to', get_option('prefix') / get_option('bindir'),
  get_option('prefix') / get_option('libdir'),
  check: true,
).stdout().strip()

subdir('cli')
leakloop_exe = executable(
  'leakloop',
  cli_sources,
  c_args: [
    '-DVERSION="@0@"'.format(meson.project_version()),
    library_file_arg,
    '-DLIBDIR_FROM_BINDIR="@0@"'.format(libdir_from_bindir),
  ],
  dependencies: [harness_core_dep, symbols_dep, cli_deps],
  link_depends: [leakloop_lib, python_copies],
  install: true,
  install_dir: command_folder,
)
meson.override_find_program('leakloop', leakloop_exe)
