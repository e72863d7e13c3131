catalogue_needs = []
foreach name : ['libmicrohttpd', 'libcjson', 'sqlite3']
  found = dependency(name, required: tests_wanted.enabled(), include_type: 'system')
  if not found.found()
    subdir_done()
  endif
  catalogue_needs += found
endforeach

catalogue = executable('catalogue',
  'catalogue.c',
  'database.c',
  'main.c',
  'origin.c',
  'product.c',
  'routes.c',
  'server.c',
  'settings.c',
  dependencies: [l1cache_dep, threads, catalogue_needs],
  build_by_default: not tests_wanted.disabled(),
)
