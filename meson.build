project('libl1cache', 'c',
  version: '0.2.0',
  meson_version: '>= 0.61',
  default_options: [
    'c_std=c11',
    'buildtype=debugoptimized',
    'warning_level=2',
    'default_library=both',
  ],
)

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', language: 'c')

threads = dependency('threads')
xxhash = dependency('libxxhash', version: '>= 0.8.1')
xxhash_headers = xxhash.partial_dependency(compile_args: true)
if not get_option('store_only')
  hiredis_package = dependency('hiredis', version: '>= 1.0.2', include_type: 'system')
  hiredis_file = hiredis_package.get_variable(pkgconfig: 'libdir') / 'libhiredis.so'
  hiredis = hiredis_package
  hiredis_library = hiredis_package
  if get_option('bundle_hiredis')
    subdir('packaging/hiredis')
  endif
  openssl = dependency('openssl', version: '>= 3.0', required: get_option('tls'))
  ck = dependency('ck', include_type: 'system')
  cc.has_header('uthash.h', required: true)
endif

tests_wanted = get_option('tests').disable_auto_if(meson.is_subproject())
bench_wanted = get_option('bench').disable_auto_if(meson.is_subproject())

public_include = include_directories('include')
install_headers('include/l1cache.h')
install_subdir('include/l1cache', install_dir: get_option('includedir'), install_tag: 'devel')

subdir('libl1cache')
subdir('tests/support')
if not get_option('store_only')
  subdir('packaging')
  subdir('bench')
  subdir('docs/examples/catalogue')
endif
subdir('tests')
