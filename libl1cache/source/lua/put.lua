-- A `ms` of 0 is no TTL.
local function put(name, text, ms)
  if ms == '0' then return redis.call('SET', name, text) end
  redis.call('SET', name, text, 'PX', ms)
end

local function put_companion(name, record, ms)
  if record == '' then return redis.call('DEL', name) end
  put(name, record, ms)
end
