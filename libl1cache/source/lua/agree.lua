-- Removes a key unless it has this value.
if redis.pcall('GET', KEYS[1]) == ARGV[1] then return 0 end
return redis.call('DEL', KEYS[1], KEYS[2])
