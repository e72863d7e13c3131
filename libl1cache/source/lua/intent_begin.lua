-- Notes in the companion that a write is under way, which revokes any lease or earlier write's
-- note. Returns a digest of the key.
local key, companion = KEYS[1], KEYS[2]
local intent, ms = ARGV[1], tonumber(ARGV[2])
-- The old value keeps its stale window meanwhile.
local window = (redis.call('GET', companion) or ''):match('^l1v1 .* (%x+ %d+)$')
if window then ms = math.max(ms, redis.call('PTTL', companion)) end
redis.call('SET', companion, intent .. (window or '0 0'), 'PX', string.format('%d', ms))
local value = redis.pcall('GET', key)
return type(value) == 'string' and redis.sha1hex(value) or ''
