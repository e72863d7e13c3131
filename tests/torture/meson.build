verdict_sources = files('growth.c', 'history.c', 'verdict.c')

torture = executable('torture',
  'cache_calls.c',
  'cache_client.c',
  'collections.c',
  'faults.c',
  'loop_calls.c',
  'main.c',
  'marks.c',
  'origin.c',
  'plain_client.c',
  'plan.c',
  'round.c',
  'soak.c',
  'soak_calls.c',
  'source_calls.c',
  'upheavals.c',
  'worker.c',
  verdict_sources,
  c_args: '-DINVALIDATION_SCRIPT="@0@"'.format(
    meson.project_source_root() / 'docs/examples/invalidate.lua'),
  dependencies: fixture_dep,
)

test('bad_histories',
  executable('bad_histories', 'bad_histories.c', verdict_sources, dependencies: fixture_dep),
  suite: 'torture',
)

# A seed's remainder by 8 is its tracking mode. Failovers take seconds, and a starved Sentinel may
# give one up, so they are left to the long runs and the suite `topology`.
short_runs = {
  'none': [['single', 8, 8], ['cluster', 20, 2], ['sentinel', 26, 2], ['tls', 32, 2]],
  'thread': [['single', 43, 3]],
}.get(get_option('b_sanitize'), [['single', 56, 2], ['cluster', 68, 2]])
foreach run : short_runs
  test(run[0], torture,
    args: ['--topology', run[0], '--seed', run[1].to_string(), '--rounds', run[2].to_string(),
      '--round-ms', '600', '--no-failovers'],
    suite: 'torture',
    timeout: 600,
    is_parallel: false, # it keeps every core busy
  )
endforeach
