# A copy of hiredis that is installed with the library. Its file and its symbols have names of
# their own, since the loader would otherwise bind us to any other hiredis in the program.
hiredis_copy_name = 'libl1cache-hiredis-@0@.so'.format(hiredis.version().split('.')[0])
hiredis_copy = custom_target('hiredis-copy',
  input: hiredis_file,
  output: [hiredis_copy_name, 'renamed_hiredis.h'],
  command: [find_program('rename.sh'), find_program('patchelf', version: '>= 0.18'), '@INPUT@',
            '@OUTPUT@'],
  install: true,
  install_dir: [get_option('libdir'), false],
  install_tag: ['runtime', 'devel'],
)
hiredis_library = declare_dependency(link_with: hiredis_copy[0])
hiredis = declare_dependency(
  dependencies: [hiredis.partial_dependency(compile_args: true), hiredis_library],
  sources: hiredis_copy[1],
  compile_args: ['-include', hiredis_copy[1].full_path()],
)
