-- Hands a flusher a batch: of retries and abandoned writes, or of the queue if that is due. Returns
-- its stamp, whether they are retries, and each key and record; or 0 and how long to wait.
--include backlog.lua
--include now.lua
local size, interval, urgent = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local lease, prefers_queue = tonumber(ARGV[4]), ARGV[5] == '1'
local MAX_BYTES = 4194304

local ended = redis.call('ZRANGEBYSCORE', ends, '-inf', now, 'LIMIT', 0, 2 * size + 256)
call_for_all('HDEL', lingering, ended)
call_for_all('ZREM', ends, ended)

-- Times far ahead were written before the clock was set back, and count as due.
local retries = redis.call('ZRANGEBYSCORE', timers, '-inf', now, 'LIMIT', 0, size)
if #retries == 0 then
  local far_ahead = now + 2 * lease + 120000000
  retries = redis.call('ZRANGEBYSCORE', timers, far_ahead, '+inf', 'LIMIT', 0, size)
end
local oldest = lowest_score(queue)
local is_due = oldest and (oldest <= urgent or oldest + interval <= now or oldest > now + 1000000 or
  redis.call('ZCARD', queue) >= size)
if not is_due and #retries == 0 then
  if #ended > size then return {0, 0} end
  return {0, math.min((oldest or now) + interval, lowest_score(timers) or math.huge) - now}
end

ignore_full_memory()
local stamp = math.max(now, (tonumber(redis.call('HGET', records, 'clock')) or 0) + 1)
local digits, deadline = string.format('%016d', stamp), string.format('%d', now + lease)
local takes_queue = is_due and (prefers_queue or #retries == 0)
local reply = {stamp, takes_queue and 0 or 1}
local keys, sinces, deadlines, new_notes, bytes = {}, {}, {}, {}, 0

local function take(key, since, note)
  local record = redis.call('HGET', records, '=' .. key)
  keys[#keys + 1] = key
  -- Only someone's deleting the records by hand leaves a key without one.
  if not record then return redis.call('ZREM', timers, key) + redis.call('ZREM', held, key) end
  bytes = bytes + #key + #record
  append(reply, key, record)
  append(sinces, since or record:sub(2, 17), key)
  append(deadlines, deadline, key)
  append(new_notes, key, note)
end

if takes_queue then
  local waiting = redis.call('ZRANGE', queue, 0, size - 1, 'WITHSCORES')
  local note = digits .. ' ' .. size .. ' 0 '
  for i = 1, #waiting, 2 do
    if bytes >= MAX_BYTES then break end
    take(waiting[i], waiting[i + 1], note)
  end
else
  for _, key in ipairs(retries) do
    local _, largest, failures = note_of(key)
    size = math.min(size, largest)
    if #keys >= size or bytes >= MAX_BYTES then break end
    local since = redis.call('ZSCORE', held, key) or redis.call('ZSCORE', queue, key)
    take(key, since, digits .. ' ' .. largest .. ' ' .. failures .. ' ')
  end
end
redis.call('HSET', records, 'clock', digits)
call_for_all('ZADD', held, sinces)
call_for_all('ZADD', timers, deadlines)
call_for_all('HSET', notes, new_notes)
call_for_all('ZREM', queue, keys)
if not takes_queue then call_for_all('ZREM', aside, keys) end
return reply
