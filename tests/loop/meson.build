loop_behaviours = [
  'arguments',
  'cache_calls',
  'life_cycle',
  'loaders',
  'random_calls',
  'source_calls',
  'waiting',
]
