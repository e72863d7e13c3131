# Needs neither cmocka nor hiredis, so that the demo and l1bench can start a Redis too.
redis_server_dep = declare_dependency(
  link_with: static_library('redis_server', 'loopback.c', 'server.c', build_by_default: false),
  include_directories: include_directories('.'),
)

fixture_sources = files(
  'background.c',
  'buffer.c',
  'child.c',
  'client.c',
  'fixture.c',
  'keys.c',
  'listener.c',
  'log_recorder.c',
  'mock.c',
  'origin.c',
  'outcome.c',
  'proxy.c',
  'runner.c',
  'sources.c',
  'unit.c',
  'wait.c',
)
