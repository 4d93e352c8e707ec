package_files = [
  '_leakloop_calls.py',
  '_leakloop_children.py',
  '_leakloop_imports.py',
  '_leakloop_program.py',
  '_leakloop_threads.py',
  'sitecustomize.py',
]
foreach name : package_files
  python_copies += fs.copyfile(name)
endforeach
python_folders += {'leakloop/_watch/boot': files(package_files)}
