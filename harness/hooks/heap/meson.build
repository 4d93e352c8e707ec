heap_sources = files(
  'blocks.c',
  'census.c',
  'ledger.c',
  'origins.c',
  'sanitizer.c',
  'shadow.c',
)
