# The page's style and script go into the command as lists of bytes.
page_parts = {
  'page_style': files('page/style.css'),
  'page_script': files(
    'page/elements.js',
    'page/charts.js',
    'page/meters.js',
    'page/causes.js',
    'page/timeline.js',
    'page/details.js',
    'page/audit.js',
    'page/list.js',
  ),
}
foreach name, parts : page_parts
  cli_sources += custom_target(
    name,
    input: parts,
    output: name + '.inc',
    command: ['sh', '-c', 'od -An -v -tu1 "$@" | sed "s/[0-9][0-9]*/&,/g"', 'sh', '@INPUT@'],
    capture: true,
  )
endforeach
