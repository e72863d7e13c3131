private_include = include_directories('.')

library_args = cc.get_supported_arguments(
  '-fno-plt',
  '-fno-semantic-interposition',
  '-fno-tree-slp-vectorize', # it spends three instructions of a hit to save one store
  '-Wno-tsan', # fences are used only beside atomics that ThreadSanitizer does understand
)
system_deps = [threads, cc.find_library('dl', required: false)]

store_sources = files(
  'base/clock.c',
  'base/error.c',
  'base/pages.c',
  'base/random.c',
  'base/thread.c',
  'store/budget.c',
  'store/generations.c',
  'store/ghost.c',
  'store/heap.c',
  'store/index.c',
  'store/limbo.c',
  'store/lookup.c',
  'store/policy.c',
  'store/readers.c',
  'store/result.c',
  'store/room.c',
  'store/sizing.c',
  'store/store.c',
)

client_sources = files(
  'base/descriptor.c',
  'base/fork.c',
  'base/log.c',
  'base/poller.c',
  'base/resolver.c',
  'base/servant.c',
  'base/socket.c',
  'redis/address.c',
  'redis/barrier.c',
  'redis/census.c',
  'redis/connection.c',
  'redis/decoder.c',
  'redis/dial.c',
  'redis/dispatch.c',
  'redis/greeting.c',
  'redis/handshake.c',
  'redis/heartbeat.c',
  'redis/inspect.c',
  'redis/journey.c',
  'redis/logins.c',
  'redis/node.c',
  'redis/prefixes.c',
  'redis/question.c',
  'redis/reconnect.c',
  'redis/redirection.c',
  'redis/refusal.c',
  'redis/request.c',
  'redis/roster.c',
  'redis/scouts.c',
  'redis/sentinel_view.c',
  'redis/slot.c',
  'redis/stream.c',
  'redis/topology.c',
  'redis/url.c',
  'redis/url_parameters.c',
  'redis/view.c',
  'cache/arguments.c',
  'cache/cache.c',
  'cache/catalog.c',
  'cache/change.c',
  'cache/coherence.c',
  'cache/commands.c',
  'cache/companion.c',
  'cache/errand.c',
  'cache/fill.c',
  'cache/holding.c',
  'cache/inquiry.c',
  'cache/keeping.c',
  'cache/listener.c',
  'cache/miss.c',
  'cache/options.c',
  'cache/prefetch.c',
  'cache/purge.c',
  'cache/read.c',
  'cache/reply.c',
  'cache/status.c',
  'cache/topic.c',
  'cache/write.c',
)

client_sources += custom_target('field_ttl',
  input: 'cache/field_ttl.lua',
  output: 'field_ttl.h',
  command: [find_program('../tools/embed_lua.sh'), '@INPUT@'],
  capture: true,
)

subdir('source')
subdir('loop')

sources = store_sources
deps = system_deps + xxhash_headers
if not get_option('store_only')
  sources += [client_sources, source_sources, loop_sources]
  sources += files(openssl.found() ? 'redis/tls_openssl.c' : 'redis/tls_absent.c')
  system_deps += [openssl, cc.find_library('m')]
  deps += [system_deps, hiredis, ck.partial_dependency(compile_args: true)]
endif

# Compiled once. Tests and benchmarks link this to reach what the library hides.
internals = static_library('l1cache-internals', sources,
  c_args: library_args,
  include_directories: [public_include, private_include],
  dependencies: deps,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
l1cache_internal_dep = declare_dependency(
  link_with: internals,
  compile_args: cc.get_supported_arguments('-Wno-tsan'),
  include_directories: [public_include, private_include],
  dependencies: deps,
)

if get_option('store_only')
  subdir_done()
endif

# One object whose hidden names are local, so that even a static link can clash on none of them.
merged = custom_target('l1cache-merged',
  input: internals,
  output: 'merged.o',
  command: [cc.cmd_array(), '-r', '-nostdlib', '-o', '@OUTPUT@', '-Wl,--whole-archive', '@INPUT@'],
)
sealed = custom_target('l1cache-sealed',
  input: merged,
  output: 'l1cache.o',
  command: [find_program('objcopy'), '--localize-hidden', '@INPUT@', '@OUTPUT@'],
)

l1cache = library('l1cache', sealed,
  link_language: 'c',
  dependencies: [system_deps, hiredis_library], # not those of which it uses only headers
  link_args: [
    # A thread that has read from a cache runs our code when it exits, even after dlclose.
    '-Wl,-z,nodelete',
    '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
  ],
  link_depends: 'exports.map',
  version: meson.project_version(),
  soversion: 0, # changes only if a program that was built against a release stops working
  install: true,
  install_rpath: get_option('bundle_hiredis') ? '$ORIGIN' : '',
)
l1cache_dep = declare_dependency(link_with: l1cache, include_directories: public_include)
meson.override_dependency('l1cache', l1cache_dep)

# l1bench's peers reach the same server as the library, through the same parser.
l1cache_url_dep = declare_dependency(
  sources: files('base/error.c', 'redis/address.c', 'redis/url.c', 'redis/url_parameters.c'),
  include_directories: [public_include, private_include],
)
