-- Notes in the companion that a write is under way, which revokes any lease or earlier write's
-- note. Returns a digest of the key, or null if it spares a lease instead.
local key, companion = KEYS[1], KEYS[2]
local intent, ms = ARGV[1], tonumber(ARGV[2])
local spares_lease, shortens = ARGV[3] == 'counter', ARGV[3] == 'through'
local old = redis.call('GET', companion) or ''
if spares_lease and old:find('^l1v1 lease') then return false end
-- The old value keeps its stale window meanwhile.
local window = old:match('^l1v1 .* (%x+ %d+)$')
local longest = ms + (window and window:match('%d+$') or 0)
if window then ms = math.max(ms, redis.call('PTTL', companion)) end
redis.call('SET', companion, intent .. (window or '0 0'), 'PX', string.format('%d', ms))
-- If the writer dies once the origin has the write, nothing else will end the old value.
local ttl = shortens and redis.call('PTTL', key) or 0
if ttl == -1 or ttl > longest then redis.call('PEXPIRE', key, string.format('%d', longest)) end
local value = redis.pcall('GET', key)
return type(value) == 'string' and redis.sha1hex(value) or ''
