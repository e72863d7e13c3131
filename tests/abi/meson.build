# Built here as well, so that the linters cover it.
static_library('initialisers', 'initialisers.c', include_directories: public_include)

abi_support = ['guarded.c', 'layout.c']
test('released',
  executable('abi_released', 'released.c', abi_support,
    include_directories: include_directories('../support'),
    dependencies: [cmocka, l1cache_internal_dep],
  ),
  suite: 'abi',
)
test('sizes', executable('abi_sizes', 'sizes.c', abi_support, dependencies: fixture_dep),
  suite: 'abi',
  timeout: 300,
)

# A sanitizer adds names of its own to the libraries, and nothing to the headers.
if get_option('b_sanitize') == 'none'
  test('headers', find_program('headers.sh'), suite: 'abi', timeout: 120)
  if get_option('default_library') == 'both'
    test('exports', find_program('exports.sh'),
      args: [l1cache.get_shared_lib(), l1cache.get_static_lib()],
      suite: ['abi', 'install'], # ./dev coverage adds names too, and leaves out the second
    )
  endif
endif
