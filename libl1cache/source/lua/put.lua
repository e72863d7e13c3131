-- A `ttl` of 0 is none.
local function put(name, text, ttl)
  if tonumber(ttl) > 0 then redis.call('SET', name, text, 'PX', ttl) else redis.call('SET', name, text) end
end
