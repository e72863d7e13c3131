loop_behaviours = ['cache_calls', 'life_cycle', 'loaders', 'random_calls', 'source_calls']
