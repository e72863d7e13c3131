loop_behaviours = ['cache_calls', 'life_cycle', 'loaders', 'random_calls', 'source_calls']

libuv = dependency('libuv', required: get_option('tests'), include_type: 'system')
libuv_example = files('../../docs/examples/libuv.c')
if libuv.found()
  test('example_libuv', with_redis,
    args: executable('example_libuv', libuv_example, dependencies: [l1cache_dep, libuv]),
    suite: 'loop',
    timeout: 120,
  )
endif
test('event_loops_page', find_program('../bench/snippets.py'),
  args: [files('../../docs/event-loops.md'), libuv_example],
  suite: 'loop',
)
