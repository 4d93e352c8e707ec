python_copies += fs.copyfile('sitecustomize.py')
python_folders += {'leakloop/_watch/boot': files('sitecustomize.py')}
