redis_behaviours = [
  'addresses',
  'bursts',
  'protocol',
  'reconnection',
  'refusals',
]
