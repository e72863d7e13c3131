-- Returns a key's pending write, or a flushed one that the origin's replicas may still lack.
local record = redis.call('HGET', KEYS[1], '=' .. ARGV[1])
if record then return record end
--include now.lua
local trace = redis.call('GET', KEYS[2])
return trace and trace:sub(1, 1) ~= 'w' and tonumber(trace:sub(2, 17)) > now and trace
