-- Returns some of a tag's keys, each with its score. A list that has gone is lasting no longer.
local sample = redis.call('ZRANDMEMBER', KEYS[1], ARGV[1], 'WITHSCORES') or {}
if #sample == 0 then redis.call('ZREM', KEYS[2], KEYS[1]) end
return sample
