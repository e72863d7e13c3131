-- Extends the lease and its marker, if they are still the caller's.
local key, companion = KEYS[1], KEYS[2]
local lease, companion_ms, marker, marker_ms = unpack(ARGV)
if redis.call('GET', companion) ~= lease then return 0 end
if marker ~= '' and redis.pcall('GET', key) == marker then redis.call('PEXPIRE', key, marker_ms) end
return redis.call('PEXPIRE', companion, companion_ms)
