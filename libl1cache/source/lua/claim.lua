-- Takes the lease if nothing has been stored, claimed or renewed since the caller read the two keys.
-- Returns a digest of the key as it now is, or null.
local key, companion = KEYS[1], KEYS[2]
local seen, seen_ttl, claimable_ttl, lease, companion_ms, marker, marker_ms = unpack(ARGV)
local ttl = redis.call('PTTL', key)
if ttl == -1 or ttl > tonumber(seen_ttl) or (redis.call('GET', companion) or '') ~= seen or
  redis.call('PTTL', companion) > tonumber(claimable_ttl) then
  return false
end
local is_expiring = ttl >= 0 and ttl <= 5
local value = not is_expiring and redis.call('GET', key)
redis.call('SET', companion, lease, 'PX', companion_ms)
-- Markers differ only in their last 16 bytes.
if marker ~= '' and (not value or #value == #marker and value:sub(1, -17) == marker:sub(1, -17)) then
  redis.call('SET', key, marker, 'PX', marker_ms)
  value = marker
elseif is_expiring then
  -- The caller counts it as expired. Going by itself during the load, it would look like a delete.
  redis.call('DEL', key)
end
return value and redis.sha1hex(value) or ''
