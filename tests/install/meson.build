# Built here as well, so that the compiler's warnings and the linters cover it.
executable('quickstart', '../../docs/examples/quickstart.c', dependencies: l1cache_dep)
with_redis = executable('with_redis', 'with_redis.c', dependencies: redis_server_dep)

# A sanitized library needs its runtime in the program, and exports names of the sanitizer's.
if get_option('b_sanitize') == 'none' and get_option('default_library') == 'both'
  test('installed', find_program('installed.sh'),
    suite: 'install',
    timeout: 120,
    depends: with_redis,
    env: {
      'BUILD_ROOT': meson.project_build_root(),
      'CC': ' '.join(cc.cmd_array()),
      'HIREDIS_LIBDIR': hiredis_package.get_variable(pkgconfig: 'libdir'),
      'HIREDIS_PC_DIR': hiredis_package.get_variable(pkgconfig: 'pcfiledir'),
      'LIBDIR': get_option('prefix') / get_option('libdir'),
      'PREFIX': get_option('prefix'),
      'WITH_REDIS': with_redis.full_path(),
    },
  )
endif
