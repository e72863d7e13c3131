-- Accepts a write-behind write. If the key and its companion are declared too, as the last two
-- KEYS, it updates them in the same step. Returns the version, a verdict and a text, or as is
-- quicker, just the version.
local ACCEPTED, BATCH_FULL, BACKLOG_FULL, NOT_A_NUMBER, OVERFLOWS = 0, 1, 2, 3, 4
local NEEDS_START, AWAITS_START, START_IS_OVERDUE = 5, 6, 7
local records, queue, aside = KEYS[1], KEYS[2], KEYS[3]
local key, kind, value, least, limit, batch_size, ms, companion_record = unpack(ARGV)
local companion = #KEYS > (kind == 'c' and 5 or 3) and KEYS[#KEYS]
--include now.lua
local field = '=' .. key
local clock, old = unpack(redis.call('HMGET', records, 'clock', field))
-- One more than there are writes, because of the clock.
local fields = not old and redis.call('HLEN', records)
if fields and fields > tonumber(limit) then return {0, BACKLOG_FULL} end

if kind == 'c' then
  local trace_key, lingering = KEYS[4], KEYS[5]
  local digest, new_token, token, loaded, lease = unpack(ARGV, 9)
  local latest = old or redis.call('HGET', lingering, key)
  if not old and latest and tonumber(latest:sub(2, 17)) <= now then latest = nil end
  local trace = latest or redis.call('GET', trace_key) or ''
  local was, ends, start = trace:sub(1, 1), tonumber(trace:sub(2, 17)) or 0, trace:sub(18)
  if was == 'w' and start == token then
    -- A write that was flushed since the caller asked the origin would have removed the token.
    start = loaded
  elseif was == 'w' and ends > now and ends <= now + lease then
    return {0, AWAITS_START}
  elseif not latest then
    -- A flushed total holds for as long as it is also what is cached.
    local cached = companion and redis.pcall('GET', key)
    if was ~= 'c' or (cached ~= start and digest ~= redis.sha1hex(start)) then
      if was ~= 'w' then start = new_token end
      redis.call('SET', trace_key, string.format('w%016d', now + lease) .. start, 'PX', 3600000)
      return {0, was == 'w' and START_IS_OVERDUE or NEEDS_START, start}
    end
  elseif was == 'd' then
    start = '0'
  end

  local refusal
  if #start < 15 and #value < 15 and string.format('%d', tonumber(start) or 0) == start then
    value = string.format('%d', start + value)
  else
    -- Lua's numbers are too short, so Redis does the sum.
    redis.call('HSET', records, 'sum', start)
    if type(redis.pcall('HINCRBY', records, 'sum', 0)) == 'table' then
      refusal = NOT_A_NUMBER
    elseif type(redis.pcall('HINCRBY', records, 'sum', value)) == 'table' then
      refusal = OVERFLOWS
    end
    value = redis.call('HGET', records, 'sum')
    redis.call('HDEL', records, 'sum')
  end
  if refusal and was == 'w' then redis.call('DEL', trace_key) end
  if refusal then return {0, refusal} end
end

local version = math.max(now, (tonumber(clock) or 0) + 1, least + 1)
local digits = string.format('%016d', version)
-- This comes first, so that a full server refuses the script before it has changed anything.
redis.call('HSET', records, 'clock', digits, field, kind .. digits .. value)
local verdict = ACCEPTED
if not old or redis.call('ZREM', aside, key) == 1 then
  -- A flush that has begun still waits for a write that was set aside, through its successor.
  redis.call('ZADD', queue, old and old:sub(2, 17) or digits, key)
  batch_size = tonumber(batch_size)
  if (fields or batch_size) >= batch_size and redis.call('ZCARD', queue) >= batch_size then
    verdict = BATCH_FULL
  end
end

--include put.lua
if companion and ms == '' then
  redis.call('DEL', key, companion)
elseif companion then
  put(key, value, ms)
  put_companion(companion, companion_record, ms)
end
if kind == 'c' then return {version, verdict, value} end
return verdict == ACCEPTED and version or {version, verdict}
