if get_option('store_only')
  subdir_done()
endif

openssl_args = openssl.found() ? ['-DHAVE_OPENSSL'] : []

# Needs no cmocka, so that the demo and l1bench can start servers too.
redis_server_dep = declare_dependency(
  link_with: static_library('redis_server',
    'admin.c',
    'certificates.c',
    'cluster.c',
    'deployment.c',
    'loopback.c',
    'scratch.c',
    'sentinels.c',
    'server.c',
    c_args: openssl_args,
    dependencies: [hiredis, openssl],
    build_by_default: false,
  ),
  include_directories: include_directories('.'),
)

# Not in a library, from which every program would take its malloc.
allocations_dep = declare_dependency(
  sources: files('allocations.c'),
  dependencies: cc.find_library('dl', required: false),
)

fixture_sources = files(
  'background.c',
  'buffer.c',
  'child.c',
  'client.c',
  'commands.c',
  'fixture.c',
  'keys.c',
  'listener.c',
  'log_recorder.c',
  'loops.c',
  'mock.c',
  'mock_nodes.c',
  'nodes.c',
  'origin.c',
  'outcome.c',
  'process.c',
  'proxy.c',
  'router.c',
  'runner.c',
  'settings.c',
  'sources.c',
  'unit.c',
  'wait.c',
  'workload.c',
  'writing.c',
)
if openssl.found()
  fixture_sources += files('tls_front.c')
endif
