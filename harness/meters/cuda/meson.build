device_sources += files(
  'arrays.c',
  'callback.c',
  'calls.c',
  'captures.c',
  'contexts.c',
  'cuda.c',
  'inquiry.c',
  'ledger.c',
  'libraries.c',
  'libtorch.c',
  'places.c',
  'watch.c',
)
device_headers += declare_dependency(
  compile_args: '-DTOOLKIT_ROOT="@0@"'.format(get_option('toolkit_root')),
)
