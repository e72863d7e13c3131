-- Returns the stamp of the latest invalidation of a tag, and sees that later ones are logged.
local log = KEYS[1]
local latest = tonumber(redis.call('ZRANGE', log, -1, -1, 'WITHSCORES')[2])
if not latest then
  --include now.lua
  latest = now
  redis.call('ZADD', log, latest, 'since')
end
redis.call('PEXPIRE', log, 3600000)
return latest
