renames = []
foreach name : [
  'aligned_alloc', 'asprintf', 'calloc', 'free', 'malloc', 'realloc', 'reallocarray', 'strdup',
  'open_memstream', 'mmap64', 'mprotect', 'munmap',
  'epoll_create1', 'epoll_ctl', 'eventfd', 'getaddrinfo', 'pthread_create', 'socket',
  'timerfd_create',
  'redisReaderCreateWithFunctions', 'redisReaderFeed',
  'BIO_new', 'BIO_write', 'SSL_CTX_new', 'SSL_new',
]
  renames += '--redefine-sym=@0@=faulty_@0@'.format(name)
endforeach

# The library as it ships, but for where those calls go. See injector.h.
faulty_library = custom_target('l1cache-faulty',
  input: sealed,
  output: 'l1cache-faulty.o',
  command: [find_program('objcopy'), renames, '@INPUT@', '@OUTPUT@'],
)

# One program, so that its cases share their servers.
faults = executable('faults',
  'cache.c',
  'injector.c',
  'lifecycle.c',
  'loops.c',
  'sources.c',
  'sweep.c',
  faulty_library,
  c_args: openssl_args,
  dependencies: [fixture_dep, deps],
)
test('faults', faults, suite: 'faults', timeout: 1800, priority: 1)
