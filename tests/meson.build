cmocka = dependency('cmocka', required: tests_wanted)
if not cmocka.found()
  subdir_done()
endif

if not get_option('store_only')
  # Holds the main function of each suite that is written as CASEs.
  fixture_dependencies = [cmocka, hiredis, threads, l1cache_dep, redis_server_dep]
  fixture_dep = declare_dependency(
    dependencies: fixture_dependencies,
    link_with: static_library('fixture', fixture_sources,
      c_args: openssl_args,
      dependencies: [fixture_dependencies, openssl],
    ),
  )

  subdir('abi')
  subdir('torture')
  subdir('install')
  subdir('docs')

  # Each of these only lists its programs.
  subdir('cache')
  subdir('commands')
  subdir('loop')
  subdir('redis')
  subdir('services')
  subdir('source')
  subdir('topology')
  behaviours = {
    'cache': cache_behaviours,
    'commands': commands_behaviours,
    'services': services_behaviours,
    'redis': redis_behaviours,
    'topology': topology_behaviours,
    'source': source_behaviours,
    'loop': loop_behaviours,
  }
  foreach suite, names : behaviours
    foreach name : names
      program = executable(suite + '_' + name, suite / name + '.c',
        dependencies: name == 'allocation' ? [fixture_dep, allocations_dep] : fixture_dep,
      )
      test(name, program,
        suite: suite,
        timeout: 300,
        workdir: meson.project_source_root(),
        priority: suite == 'topology' ? 1 : 0, # these wait longest, so they start first
      )
    endforeach
  endforeach

  subdir('faults')
  if is_variable('l1bench')
    subdir('bench')
    subdir('fuzz')
  endif
endif

subdir('store')
