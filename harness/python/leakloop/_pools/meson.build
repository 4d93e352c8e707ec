package_files = ['__init__.py', 'cupy.py', 'jax.py', 'pool.py', 'pytorch.py']
foreach name : package_files
  python_copies += fs.copyfile(name)
endforeach
python_folders += {'leakloop/_pools': files(package_files)}
