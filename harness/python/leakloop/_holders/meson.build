package_files = [
  '__init__.py',
  'arrays.py',
  'autograd.py',
  'blocks.py',
  'compilers.py',
  'contents.py',
  'facts.py',
  'garbage.py',
  'known.py',
  'naming.py',
  'question.py',
  'reachable.py',
  'records.py',
  'rings.py',
  'survey.py',
]
foreach name : package_files
  python_copies += fs.copyfile(name)
endforeach
python_folders += {'leakloop/_holders': files(package_files)}
