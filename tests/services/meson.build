services_behaviours = [
  'kept_writes',
  'listener',
  'metrics',
  'outage',
  'prefetch',
  'redirect',
  'refills',
  'statistics',
  'threads',
  'tracking_modes',
]
