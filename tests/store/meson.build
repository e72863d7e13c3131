shelf = static_library('shelf', 'shelf.c', dependencies: [cmocka, l1cache_internal_dep])

foreach name : ['budget', 'concurrency', 'eviction', 'heap', 'holding', 'lookup', 'probe']
  program = executable('store_' + name, name + '.c',
    link_with: shelf,
    dependencies: [cmocka, l1cache_internal_dep],
  )
  test('store_' + name, program, suite: 'store', timeout: 300)
endforeach
