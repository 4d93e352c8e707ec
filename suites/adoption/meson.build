adoption_env = {
  'PYTHONPATH': meson.project_source_root() / 'suites/harness/command',
  'SOURCE': meson.project_source_root(),
}

subdir('frameworks')
subdir('outside')
