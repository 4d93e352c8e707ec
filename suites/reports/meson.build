mishap = shared_module('mishap', 'mishap.c', override_options: ['b_sanitize=none'])
expecting = executable('expecting', 'expecting.c', dependencies: leakloop_dep)
known = executable('known', 'known.c', dependencies: leakloop_dep)
signalling = executable('signalling', 'signalling.c', dependencies: [leakloop_dep, check_dep])
reports_env = {
  'COMMAND': leakloop_exe.full_path(),
  'SPECIMEN': specimen.full_path(),
  'EXPECTING': expecting.full_path(),
  'KNOWN': known.full_path(),
  'SIGNALLING': signalling.full_path(),
  'MISHAP_LIBRARY': mishap.full_path(),
  'FIXTURES': meson.project_source_root() / 'fixtures/formats',
  'MAN_PAGE': meson.project_source_root() / 'harness/cli/leakloop.1',
}

foreach name : [
  'bisect',
  'causes',
  'deaths',
  'formats',
  'fuzz',
  'gate',
  'history',
  'mishaps',
  'peaks',
  'random_nights',
  'stored_files',
  'usage',
  'worsening',
]
  # A shell cannot load a library that needs clang's sanitizer, which is linked into programs.
  if name in ['bisect', 'deaths'] and get_option('b_sanitize') != 'none' and cc.get_id() == 'clang'
    continue
  endif
  test(
    'reports_' + name,
    python,
    args: ['-B', files('test_' + name + '.py')],
    env: reports_env,
    depends: [leakloop_exe, specimen, expecting, known, signalling, mishap],
    suite: 'reports',
    timeout: 600,
  )
endforeach

chromium = find_program('chromium', 'chromium-browser', 'google-chrome', required: false)
test(
  'reports_page',
  python,
  args: ['-B', files('test_page.py')],
  env: reports_env + {'CHROMIUM': chromium.found() ? chromium.full_path() : ''},
  depends: leakloop_exe,
  suite: 'browser',
  timeout: 600,
)
