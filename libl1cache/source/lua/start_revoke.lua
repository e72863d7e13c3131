-- Keeps a counter from starting at a value that is being read from the origin just now.
if (redis.call('GET', KEYS[1]) or ''):sub(1, 1) == 'w' then redis.call('DEL', KEYS[1]) end
return 0
