foreach name : ['command_line', 'topology_scenarios', 'write_scenarios']
  program = executable('bench_' + name, name + '.c', 'running.c', dependencies: [fixture_dep, cjson])
  test(name, program, args: l1bench, suite: 'bench', timeout: 300)
endforeach
foreach name : ['instruments', 'trace_files']
  program = executable('bench_' + name, name + '.c', dependencies: [fixture_dep, bench_harness_dep])
  test(name, program, suite: 'bench', timeout: 300)
endforeach
test('demo', l1demo, suite: 'bench', timeout: 300)

examples = '../../docs/examples'
foreach name : ['patterns', 'writes']
  program = executable('example_' + name, examples / name + '.c', examples / 'example.c',
    dependencies: [l1cache_dep, sqlite, threads],
  )
  test('example_' + name, with_redis, args: program, suite: 'bench', timeout: 120)
endforeach
test('patterns_page', find_program('snippets.py'),
  args: files('../../docs/patterns.md', examples / 'patterns.c', examples / 'writes.c'),
  suite: 'bench',
)
