package_files = [
  '__init__.py',
  'children.py',
  'hearing.py',
  'keras.py',
  'largest.py',
  'loaders.py',
  'named.py',
  'optax.py',
  'passes.py',
  'pytorch.py',
  'session.py',
  'shortage.py',
  'steps.py',
]
foreach name : package_files
  python_copies += fs.copyfile(name)
endforeach
python_folders += {'leakloop/_watch': files(package_files)}

subdir('boot')
