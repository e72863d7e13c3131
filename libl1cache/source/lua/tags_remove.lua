-- Takes keys off a tag's list, unless they were attached again since their scores were read.
local unchanged = {}
for i = 1, #ARGV, 2 do
  if tonumber(redis.call('ZSCORE', KEYS[1], ARGV[i])) == tonumber(ARGV[i + 1]) then
    unchanged[#unchanged + 1] = ARGV[i]
  end
end
if #unchanged == redis.call('ZCARD', KEYS[1]) then redis.call('ZREM', KEYS[2], KEYS[1]) end
return #unchanged > 0 and redis.call('ZREM', KEYS[1], unpack(unchanged)) or 0
