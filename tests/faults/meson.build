renames = []
foreach name : [
  'aligned_alloc', 'asprintf', 'calloc', 'free', 'malloc', 'realloc', 'reallocarray', 'strdup',
  'open_memstream', 'mmap64', 'mprotect', 'munmap',
  'epoll_create1', 'epoll_ctl', 'eventfd', 'getaddrinfo', 'pthread_create', 'socket',
  'timerfd_create', 'pthread_atfork', 'pthread_key_create', 'pthread_setspecific',
  'redisReaderCreateWithFunctions', 'redisReaderFeed',
  'BIO_meth_new', 'BIO_new', 'BIO_write', 'OPENSSL_init_ssl', 'SSL_CTX_new', 'SSL_new',
]
  renames += '--redefine-sym=@0@=faulty_@0@'.format(name)
endforeach

# The library as it ships, but for where those calls go. See injector.h.
faulty_library = custom_target('l1cache-faulty',
  input: sealed,
  output: 'l1cache-faulty.o',
  command: [find_program('objcopy'), renames, '@INPUT@', '@OUTPUT@'],
)

# Cases in one program share their servers, and what the library sets up once.
foreach name, cases : {
  'faults': ['cache.c', 'cluster.c', 'lifecycle.c', 'loops.c', 'sources.c'],
  'first_use': ['first_use.c'],
}
  program = executable(name, cases, 'injector.c', 'sweep.c', faulty_library,
    c_args: openssl_args,
    dependencies: [fixture_dep, deps],
  )
  test(name, program, suite: 'faults', timeout: 3600, priority: 1)
endforeach
