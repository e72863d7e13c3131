-- Notes in the companion that a write is under way, which revokes any lease or earlier write's
-- note. Returns a digest of the key, or null if it spares a lease instead.
local key, companion = KEYS[1], KEYS[2]
local intent, ms, spares_lease = ARGV[1], tonumber(ARGV[2]), ARGV[3] == '1'
local old = redis.call('GET', companion) or ''
if spares_lease and old:find('^l1v1 lease') then return false end
-- The old value keeps its stale window meanwhile.
local window = old:match('^l1v1 .* (%x+ %d+)$')
if window then ms = math.max(ms, redis.call('PTTL', companion)) end
redis.call('SET', companion, intent .. (window or '0 0'), 'PX', string.format('%d', ms))
local value = redis.pcall('GET', key)
return type(value) == 'string' and redis.sha1hex(value) or ''
