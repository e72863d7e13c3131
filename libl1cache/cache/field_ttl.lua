-- The least TTL in ms of any field of the keys that are hashes, or -1 if none has one. It is 0 if
-- there are more fields to look at than the caller allows.
local least, allowance = -1, tonumber(ARGV[1])
for _, key in ipairs(KEYS) do
  if redis.call('TYPE', key).ok == 'hash' then
    allowance = allowance - redis.call('HLEN', key)
    if allowance < 0 then return 0 end
    local fields = redis.call('HKEYS', key)
    for first = 1, #fields, 1000 do
      local last = math.min(first + 999, #fields)
      for _, ttl in ipairs(redis.call('HPTTL', key, 'FIELDS', last - first + 1, unpack(fields, first, last))) do
        if ttl >= 0 and (least < 0 or ttl < least) then least = ttl end
      end
    end
  end
end
return least
