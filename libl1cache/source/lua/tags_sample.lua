-- Returns some of a tag's keys, each with its score.
return redis.call('ZRANDMEMBER', KEYS[1], ARGV[1], 'WITHSCORES')
