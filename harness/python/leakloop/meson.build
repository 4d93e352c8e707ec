package_files = [
  '__init__.py',
  '__main__.py',
  '_bookkeeping.py',
  '_object_facts.py',
  '_cells.py',
  '_collector.py',
  '_error.py',
  '_exhaustion.py',
  '_fixture_contents.py',
  '_frames.py',
  '_gauges.py',
  '_graph_use.py',
  '_held_graphs.py',
  '_launch.py',
  '_leftovers.py',
  '_library.py',
  '_line_hook.py',
  '_loop.py',
  '_loops_taken.py',
  '_measurement.py',
  '_mock_records.py',
  '_noise.py',
  '_optimizer_hooks.py',
  '_options.py',
  '_pytest_hooks.py',
  '_randomness.py',
  '_ranks.py',
  '_register.py',
  '_repeat.py',
  '_runs.py',
  '_searches.py',
  '_set_up.py',
  '_signals.py',
  '_stash.py',
  '_tensors.py',
  '_test_steps.py',
  '_text_files.py',
  '_variables.py',
  'py.typed',
  'pytest_plugin.py',
]

# Copied, so that the command finds the package in the build folder too.
foreach name : package_files
  python_copies += fs.copyfile(name)
endforeach
python_folders = {'leakloop': files(package_files)}

subdir('_audit')
subdir('_holders')
subdir('_pools')
subdir('_watch')
