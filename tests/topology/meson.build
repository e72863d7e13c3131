topology_behaviours = [
  'busy_failover',
  'cluster',
  'disagreement',
  'failover',
  'fork',
  'logins',
  'migration',
  'name_lookup',
  'permissions',
  'resharding',
  'sentinel',
  'unusable_answers',
  'urls',
]
if openssl.found()
  topology_behaviours += 'tls'
endif
