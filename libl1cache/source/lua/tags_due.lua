-- Returns some lasting lists whose turn to be pruned has come, and gives them their next.
--include now.lua
local due = redis.call('ZRANGE', KEYS[1], '-inf', now, 'BYSCORE', 'LIMIT', 0, 32)
for _, list in ipairs(due) do redis.call('ZADD', KEYS[1], now + 60000000, list) end
return due
