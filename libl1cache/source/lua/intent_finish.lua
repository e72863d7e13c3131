-- Caches a written value if nothing has touched the key since its write began. Otherwise the order
-- in which the origin took them is unknown, and the key goes.
local key, companion = KEYS[1], KEYS[2]
local intent, digest, value, record, ms = unpack(ARGV)
--include put.lua
local present = redis.pcall('GET', key)
if (redis.call('GET', companion) or ''):sub(1, #intent) ~= intent or type(present) == 'table' or
  (present and redis.sha1hex(present) or '') ~= digest then
  return redis.call('DEL', key, companion)
end
put(key, value, ms)
put_companion(companion, record, ms)
return 0
