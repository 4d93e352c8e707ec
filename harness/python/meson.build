# `leakloop run` puts this folder on PYTHONPATH, so one install serves every interpreter.
python_path = library_folder / 'leakloop-python'
fs = import('fs')
python_copies = []
subdir('leakloop')
subdir('leakloop.dist-info')

foreach folder, sources : python_folders
  install_data(sources, install_dir: python_path / folder, install_tag: 'runtime')
  if get_option('wheel')
    wheel_python.install_sources(sources, subdir: folder, pure: false)
  endif
endforeach

# The package looks for the command where a wheel has it.
if not get_option('wheel')
  link_folder = get_option('prefix') / python_path / 'leakloop/_native'
  command_from_link = run_command(
    'realpath', '--canonicalize-missing', '--no-symlinks', '--relative-to', link_folder,
    get_option('prefix') / command_folder / 'leakloop',
    check: true,
  ).stdout().strip()
  install_symlink('leakloop', pointing_to: command_from_link, install_dir: link_folder,
                  install_tag: 'runtime')
endif
