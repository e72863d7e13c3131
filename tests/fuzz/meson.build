fuzz_needs = [l1cache_internal_dep, bench_common_dep]
fuzz_targets = static_library('fuzz_targets',
  'info.c',
  'replies.c',
  'stored.c',
  'targets.c',
  'topology.c',
  'trace.c',
  'url.c',
  dependencies: fuzz_needs,
)

replay = executable('replay', 'replay.c', '../support/unit.c',
  include_directories: include_directories('../support'),
  link_whole: fuzz_targets,
  dependencies: [cmocka, fuzz_needs],
)
test('corpus', replay, suite: 'fuzz', workdir: meson.project_source_root())

# Only clang can link this. ./dev fuzz builds it.
executable('fuzzer', 'fuzzer.c',
  link_whole: fuzz_targets,
  link_args: '-fsanitize=fuzzer',
  dependencies: fuzz_needs,
  build_by_default: false,
)
