-- Logs a tag's invalidation, for the loads under way. Without a log, none of them can attach it.
local log, tag = KEYS[1], ARGV[1]
local latest = tonumber(redis.call('ZRANGE', log, -1, -1, 'WITHSCORES')[2])
if not latest then return 0 end
--include now.lua
-- The removal comes first, since Redis lets a script that has written go on when memory is full.
redis.call('ZREM', log, tag)
redis.call('ZADD', log, math.max(now, latest + 1), tag)
if redis.call('ZCARD', log) > 10000 then
  local name, stamp = unpack(redis.call('ZRANGE', log, 1, 1, 'WITHSCORES'))
  redis.call('ZREM', log, name)
  redis.call('ZADD', log, stamp, 'since')
end
return 0
