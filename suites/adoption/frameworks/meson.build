# The specimens stand for users' suites. Many of their tests fail, and the scripts say which must.
check_specimen = executable(
  'check_specimen',
  'check_specimen.c',
  'check_specimen_endings.c',
  dependencies: [leakloop_dep, check_dep],
)
check_layouts = executable('check_layouts', 'check_layouts.c', dependencies: [leakloop_dep, check_dep])
framework_programs = {'check': {'SPECIMEN': check_specimen, 'LAYOUTS': check_layouts}}

gtest_dep = dependency('gtest', required: false)
gmock_dep = dependency('gmock', required: false)
if have_cpp and gtest_dep.found()
  gtest_specimen = executable(
    'gtest_specimen',
    'gtest_specimen.cc',
    cpp_args: '-DHAVE_GMOCK=@0@'.format(gmock_dep.found().to_int()),
    dependencies: [leakloop_dep, gtest_dep, gmock_dep],
    override_options: 'optimization=0', # a third of the time to compile
  )
  gtest_opted_out = executable(
    'gtest_opted_out',
    'gtest_opted_out.cc',
    dependencies: [leakloop_dep, gtest_dep],
    override_options: 'optimization=0',
  )
  framework_programs += {'gtest': {'SPECIMEN': gtest_specimen, 'OPTED_OUT': gtest_opted_out}}
endif

foreach framework, programs : framework_programs
  variables = adoption_env + {'COMMAND': leakloop_exe.full_path()}
  needed = [leakloop_exe]
  foreach variable, program : programs
    variables += {variable: program.full_path()}
    needed += program
  endforeach
  test(
    framework + ' suites',
    python,
    args: ['-B', files('test_' + framework + '.py')],
    env: variables,
    depends: needed,
    suite: ['frameworks', 'scripted'],
    timeout: 600,
  )
endforeach

test(
  'mains from CMake',
  python,
  args: ['-B', files('test_mains.py')],
  env: adoption_env + {'BUILD': meson.project_build_root()},
  depends: leakloop_exe,
  suite: 'installed',
  priority: 1,
  timeout: 600,
)
