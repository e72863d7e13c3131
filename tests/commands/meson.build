commands_behaviours = [
  'allocation',
  'cluster',
  'coherence',
  'expiry',
  'memory',
  'random_mix',
  'reading',
  'replies',
  'uncached',
  'writing',
]
