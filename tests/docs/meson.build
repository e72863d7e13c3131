# The manual's programs are run, and its pages are checked against them.
examples = '../../docs/examples'
example_needs = {
  'from_hiredis': [hiredis],
  'libuv': [dependency('libuv', required: get_option('tests'), include_type: 'system')],
  'patterns': [dependency('sqlite3', required: get_option('tests'))],
  'writes': [dependency('sqlite3', required: get_option('tests'))],
}
has_every_example = is_variable('catalogue')
foreach name, needs : example_needs
  if not needs[0].found()
    has_every_example = false
    continue
  endif
  program = executable('example_' + name, examples / name + '.c',
    name in ['patterns', 'writes'] ? examples / 'example.c' : [],
    dependencies: [l1cache_dep, threads, needs],
  )
  test('example_' + name, with_redis, args: program, suite: 'docs', timeout: 120)
endforeach

if has_every_example
  python_env = {
    'PYTHONDONTWRITEBYTECODE': '1',
    'PYTHONPATH': meson.project_source_root() / 'bench/catalogue',
  }
  test('catalogue', find_program('catalogue.py'),
    args: catalogue, env: python_env, suite: 'docs', timeout: 300,
  )
  test('pages', find_program('pages.py'),
    args: meson.project_build_root(), env: python_env, suite: 'docs',
  )
endif
