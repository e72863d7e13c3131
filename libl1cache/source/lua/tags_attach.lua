-- Lists a key under its tags, which are the KEYS from the third on. Returns null instead if one
-- was invalidated after the stamp, or if the log does not reach back to it.
local log, lasting, DAY_MS = KEYS[1], KEYS[2], 86400000
local key, stamp, ms = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
if (tonumber(redis.call('ZSCORE', log, 'since')) or math.huge) > stamp then return false end
for i = 3, #KEYS do
  if (tonumber(redis.call('ZSCORE', log, KEYS[i])) or 0) > stamp then return false end
end
--include now.lua
for i = 3, #KEYS do
  local tag = KEYS[i]
  -- It never falls, as the old value may stay, and always changes, which tags_remove looks for.
  local expiry = math.max(now + ms * 1000, (tonumber(redis.call('ZSCORE', tag, key)) or 0) + 1)
  redis.call('ZADD', tag, expiry, key)
  local expired = redis.call('ZCOUNT', tag, '-inf', now)
  if expired > 0 then redis.call('ZREMRANGEBYRANK', tag, 0, math.min(expired, 100) - 1) end
  local last = redis.call('ZRANGE', tag, -1, -1, 'WITHSCORES')[2]
  redis.call('PEXPIREAT', tag, string.format('%d', last / 1000 + 1))
  if ms > DAY_MS then redis.call('ZADD', lasting, 'NX', now + 1000000, tag) end
end
return 0
