foreach name : ['command_line', 'instruments', 'trace_files']
  program = executable('bench_' + name, name + '.c', dependencies: [fixture_dep, bench_harness_dep])
  test(name, program, args: name == 'command_line' ? l1bench : [], suite: 'bench', timeout: 300)
endforeach
test('demo', l1demo, suite: 'bench', timeout: 300)

patterns_source = files('../../docs/examples/patterns.c')
patterns = executable('patterns', patterns_source, dependencies: [l1cache_dep, sqlite, threads])
test('patterns', with_redis, args: patterns, suite: 'bench', timeout: 120)
test('patterns_page', find_program('snippets.py'),
  args: [files('../../docs/patterns.md'), patterns_source],
  suite: 'bench',
)
