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
