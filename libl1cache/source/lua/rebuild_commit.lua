-- Replaces a part by what the caller built plus the additions since it began, if it still has them.
local part, successor = KEYS[1], KEYS[2]
local header, built = ARGV[1], ARGV[2]
if redis.call('GETRANGE', successor, 0, #header - 1) ~= header then return false end
if built ~= '' then
  redis.call('SET', part, built)
  redis.call('BITOP', 'OR', part, part, successor)
end
return redis.call('DEL', successor)
