package_files = [
  '__init__.py',
  '__main__.py',
  'arguments.py',
  'examples.py',
  'metrics.py',
  'modules.py',
  'offline.py',
  'optimizers.py',
  'runner.py',
  'scenario.py',
  'subjects.py',
  'targets.py',
  'worker.py',
]
foreach name : package_files
  python_copies += fs.copyfile(name)
endforeach
python_folders += {'leakloop/_audit': files(package_files)}
