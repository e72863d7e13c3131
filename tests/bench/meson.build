foreach name : ['command_line', 'topology_scenarios', 'write_scenarios']
  program = executable('bench_' + name, name + '.c', 'running.c',
    dependencies: [fixture_dep, cjson],
  )
  test(name, program, args: l1bench, suite: 'bench', timeout: 300)
endforeach
foreach name : ['instruments', 'trace_files']
  program = executable('bench_' + name, name + '.c', dependencies: [fixture_dep, bench_harness_dep])
  test(name, program, suite: 'bench', timeout: 300)
endforeach
test('every_call', find_program('every_call.py'),
  args: [l1bench, meson.project_source_root()],
  suite: 'bench',
  timeout: 300,
)
test('demo', l1demo, suite: 'bench', timeout: 300)
