package_files = [
  '__init__.py',
  'arrays.py',
  'autograd.py',
  'blocks.py',
  'compilers.py',
  'contents.py',
  'eviction.py',
  'facts.py',
  'garbage.py',
  'known.py',
  'lines.py',
  'naming.py',
  'question.py',
  'reachable.py',
  'receivers.py',
  'records.py',
  'rings.py',
  'source.py',
  'stacks.py',
  'survey.py',
  'tracking.py',
]
foreach name : package_files
  python_copies += fs.copyfile(name)
endforeach
python_folders += {'leakloop/_holders': files(package_files)}
