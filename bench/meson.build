cjson = dependency('libcjson', required: bench_wanted, include_type: 'system')
lzma = dependency('liblzma', required: bench_wanted)
sqlite = dependency('sqlite3', required: bench_wanted)
if not (cjson.found() and lzma.found() and sqlite.found())
  subdir_done()
endif

# Whatever the build type, so that the loops around the library cost the same in every run.
bench_options = ['optimization=2']

bench_common_needs = [cjson, lzma, threads, cc.find_library('m')]
bench_common_dep = declare_dependency(
  link_with: static_library('bench_common',
    'common/fatal.c',
    'common/meters.c',
    'common/progress.c',
    'common/report.c',
    'common/statistics.c',
    'common/trace.c',
    dependencies: bench_common_needs,
    override_options: bench_options,
  ),
  dependencies: bench_common_needs,
  include_directories: include_directories('.'),
)

bench_harness_needs = [bench_common_dep, l1cache_dep, hiredis, redis_server_dep]
bench_harness_dep = declare_dependency(
  link_with: static_library('bench_harness',
    'harness/cache.c',
    'harness/commands.c',
    'harness/keyset.c',
    'harness/placement.c',
    'harness/rounds.c',
    'harness/sequence.c',
    'harness/server_load.c',
    'harness/settings.c',
    'harness/staleness.c',
    'harness/target.c',
    'harness/timed_run.c',
    'harness/topologies.c',
    'harness/writer.c',
    dependencies: [bench_harness_needs, l1cache_url_dep],
    override_options: bench_options,
  ),
  dependencies: bench_harness_needs,
)

bench_fleet_needs = [bench_harness_dep, sqlite]
bench_fleet_dep = declare_dependency(
  link_with: static_library('bench_fleet',
    'fleet/fleet.c',
    'fleet/origin.c',
    'fleet/reader.c',
    'fleet/shared.c',
    dependencies: bench_fleet_needs,
    override_options: bench_options,
  ),
  dependencies: bench_fleet_needs,
)

# The peers call their shared libraries as directly as l1cache.h lets a program call ours.
peer_arguments = ['-fno-plt']
if get_option('b_sanitize').contains('thread')
  peer_arguments += '-DUNDER_THREAD_SANITIZER'
endif

hyperclock_dep = []
rocksdb_libraries = ''
if get_option('rocksdb_prefix') != ''
  add_languages('cpp', native: false)
  cpp = meson.get_compiler('cpp')
  rocksdb_libraries = get_option('rocksdb_prefix') / 'lib'
  # RocksDB may need a newer libstdc++ than the compiler's; conda puts one beside it.
  rocksdb = declare_dependency(
    dependencies: cpp.find_library('rocksdb', dirs: rocksdb_libraries),
    compile_args: ['-isystem', get_option('rocksdb_prefix') / 'include'],
    link_args: '-L' + rocksdb_libraries,
  )
  hyperclock_dep = declare_dependency(
    link_with: static_library('hyperclock', 'subjects/hyperclock.cc',
      # GCC would guess that each virtual call goes to CacheWrapper, and slow it with a test.
      # Clang and clang-tidy ignore that flag, and are told not to say so.
      cpp_args: peer_arguments + [
        '-fno-devirtualize-speculatively',
        '-Wno-ignored-optimization-argument',
      ],
      dependencies: [rocksdb, bench_harness_dep],
      override_options: bench_options + ['cpp_std=c++20'],
    ),
    compile_args: '-DHAVE_ROCKSDB',
  )
endif

installed_libraries = '$ORIGIN'
foreach _ : get_option('bindir').split('/')
  installed_libraries = installed_libraries / '..'
endforeach
installed_libraries = installed_libraries / get_option('libdir')

l1bench = executable('l1bench',
  'l1bench.c',
  'options.c',
  'calls/cache_rows.c',
  'calls/calls.c',
  'calls/command_rows.c',
  'calls/loop_rows.c',
  'calls/origin.c',
  'calls/peer.c',
  'calls/peer_tls.c',
  'calls/source_rows.c',
  'calls/stage.c',
  'scenarios/avalanche.c',
  'scenarios/call_race.c',
  'scenarios/check.c',
  'scenarios/churn.c',
  'scenarios/clients.c',
  'scenarios/commands.c',
  'scenarios/counters.c',
  'scenarios/event_loop.c',
  'scenarios/expiry.c',
  'scenarios/failover.c',
  'scenarios/filter_cost.c',
  'scenarios/groups.c',
  'scenarios/growth.c',
  'scenarios/hit_race.c',
  'scenarios/hits.c',
  'scenarios/invalidation.c',
  'scenarios/memory.c',
  'scenarios/misses.c',
  'scenarios/penetration.c',
  'scenarios/races.c',
  'scenarios/resharding.c',
  'scenarios/stampede.c',
  'scenarios/topology_costs.c',
  'scenarios/tracking_costs.c',
  'scenarios/workload.c',
  'scenarios/write_behind.c',
  'scenarios/write_through.c',
  'subjects/ck_hs_epoch.c',
  'subjects/library.c',
  'subjects/plain_hiredis.c',
  'subjects/subject.c',
  'subjects/uthash_rwlock.c',
  'traffic/foreign_writes.c',
  'traffic/own_writes.c',
  'traffic/router.c',
  'traffic/steady_hits.c',
  'traffic/traffic.c',
  '../libl1cache/redis/slot.c',
  c_args: peer_arguments + openssl_args,
  include_directories: private_include,
  dependencies: [bench_fleet_dep, hyperclock_dep, ck, openssl, xxhash_headers],
  override_options: bench_options,
  build_rpath: rocksdb_libraries,
  install: true,
  install_rpath: installed_libraries + (rocksdb_libraries == '' ? '' : ':' + rocksdb_libraries),
  install_tag: 'bench',
)

# A sanitized program may not start without the care that ./dev takes.
if meson.can_run_host_binaries() and get_option('b_sanitize') == 'none'
  custom_target('man_page',
    output: 'l1bench.1',
    command: [find_program('man_page.py'), l1bench, meson.project_version()],
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man1',
    install_tag: 'bench',
  )
endif

l1demo = executable('l1demo', 'l1demo.c',
  dependencies: bench_harness_dep,
  override_options: bench_options,
)

subdir('store')
