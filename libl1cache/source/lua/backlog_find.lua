-- Returns a key's pending write, or a flushed one that the origin's replicas may still lack.
local record = redis.call('HGET', KEYS[1], '=' .. ARGV[1])
if record then return record end
--include now.lua
record = redis.call('HGET', KEYS[2], ARGV[1])
return record and tonumber(record:sub(2, 17)) > now and record
