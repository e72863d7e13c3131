foreach name : ['command_line', 'instruments', 'trace_files']
  program = executable('bench_' + name, name + '.c', dependencies: [fixture_dep, bench_harness_dep])
  test(name, program, args: name == 'command_line' ? l1bench : [], suite: 'bench', timeout: 300)
endforeach
test('demo', l1demo, suite: 'bench', timeout: 300)
