-- Removes a key unless it has this value, and no load or write could still replace that.
local kind = (redis.call('GET', KEYS[2]) or ''):sub(1, 10)
if redis.pcall('GET', KEYS[1]) == ARGV[1] and kind ~= 'l1v1 lease' and kind ~= 'l1v1 write' then
  return 0
end
return redis.call('DEL', KEYS[1], KEYS[2])
