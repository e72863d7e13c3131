# What is installed beside the library: the files by which builds find it, and licence notices.
import('pkgconfig').generate(l1cache,
  name: 'l1cache',
  description: 'An in-process cache in front of Redis, kept coherent by CLIENT TRACKING',
  # Outside /usr the loader may not look, or only after ldconfig.
  libraries: get_option('prefix') == '/usr' ? [] : '-Wl,-rpath,${libdir}',
)

cmake_values = {
  'VERSION': meson.project_version(),
  'LIBDIR': get_option('prefix') / get_option('libdir'),
  'INCLUDEDIR': get_option('prefix') / get_option('includedir'),
  'KINDS': get_option('default_library'),
  'HIREDIS': get_option('bundle_hiredis') ? '${_l1cache_libdir}' / hiredis_copy_name : hiredis_file,
  'OPENSSL': openssl.found() ? 'ssl crypto' : '',
}
foreach name : ['l1cache-config.cmake', 'l1cache-config-version.cmake']
  configure_file(input: name + '.in', output: name,
    configuration: cmake_values,
    format: 'cmake@',
    install_dir: get_option('libdir') / 'cmake/l1cache',
    install_tag: 'devel',
  )
endforeach

credited = 'xxhash.h uthash.h utlist.h ck_queue.h'
if get_option('bundle_hiredis')
  credited += ' hiredis/hiredis.h hiredis/sds.h hiredis/alloc.h'
endif
folders = []
foreach package : [xxhash, ck, hiredis_package]
  folders += '-I' + package.get_variable(pkgconfig: 'includedir')
endforeach
custom_target('notices',
  output: 'NOTICES',
  command: [find_program('notices.sh'), credited, cc.cmd_array(), get_option('c_args'), folders],
  capture: true,
  install: true,
  install_dir: get_option('datadir') / 'doc/libl1cache',
  install_tag: 'doc',
)
