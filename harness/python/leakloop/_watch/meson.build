package_files = [
  '__init__.py',
  'loaders.py',
  'named.py',
  'optimizers.py',
  'session.py',
  'steps.py',
]
foreach name : package_files
  python_copies += fs.copyfile(name)
endforeach
python_folders += {'leakloop/_watch': files(package_files)}

subdir('boot')
