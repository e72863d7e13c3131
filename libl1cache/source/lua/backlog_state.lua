-- Returns the latest version, the number of writes, those set aside, and the version and age of the
-- oldest of the others, or zeros.
--include backlog.lua
--include now.lua
local clock = tonumber(redis.call('HGET', records, 'clock'))
local oldest = math.min(lowest_score(queue) or math.huge, lowest_score(held) or math.huge)
if oldest == math.huge then oldest, now = 0, 0 end
local pending = redis.call('HLEN', records) - (clock and 1 or 0)
return {clock or 0, pending, redis.call('ZCARD', aside), oldest, math.max(now - oldest, 0)}
