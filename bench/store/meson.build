# These drive the store directly: through Redis, their billions of bytes would take hours.
foreach name : ['hit_ratio', 'residency']
  executable(name, name + '.c', 'bare_store.c',
    dependencies: [bench_common_dep, l1cache_internal_dep],
    override_options: bench_options,
  )
endforeach
