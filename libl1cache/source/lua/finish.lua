-- Ends a lease. Returns 1 if it is still the caller's and the key is as its claim saw it, and only
-- then stores the result.
local key, companion = KEYS[1], KEYS[2]
local lease, digest, marker, old_record, action, value, record, ms = unpack(ARGV)
local present = redis.pcall('GET', key)
local owned = redis.call('GET', companion) == lease
--include put.lua

local is_current = owned and type(present) ~= 'table' and
  (present and redis.sha1hex(present) or '') == digest
if is_current and action ~= 'release' then
  if action == 'value' then put(key, value, ms) else redis.call('DEL', key) end
  put_companion(companion, record, ms)
  return 1
end

local ttl = redis.call('PTTL', key)
if marker ~= '' and present == marker then
  redis.call('DEL', key)
  ttl = 0
end
if owned and old_record ~= '' and ttl > 0 then
  -- This comes first, since Redis lets a script that has written go on when memory is full.
  redis.call('PEXPIRE', companion, string.format('%d', ttl))
  put(companion, old_record, string.format('%d', ttl))
elseif owned then
  redis.call('DEL', companion)
end
return is_current and 1 or 0
