-- Records what the origin made of a batch, for the keys that the flusher still has. Each write has
-- its trace among the KEYS, and its key, version, outcome and reason among the ARGV. Returns the
-- positions of those that were set aside.
--include backlog.lua
--include now.lua
local stamp, lag_ms = tonumber(ARGV[1]), tonumber(ARGV[2])
local counter_ms, most_failures = ARGV[3], tonumber(ARGV[4])
-- The longest is short enough for a flush or a close to see a retry.
local FIRST_PAUSE, LONGEST_PAUSE, PAUSE_ASIDE = 50000, 2000000, 60000000
local count = #KEYS - 8
local released, flushed, requeued, untraced, set_aside = {}, {}, {}, {}, {}

local function leave_traces(key, trace_key, record)
  local kind, value = record:sub(1, 1), record:sub(18)
  if lag_ms > 0 then
    -- Without a TTL, since a server that is full would evict it.
    local until_then = string.format('%016d', now + lag_ms * 1000)
    redis.call('HSET', lingering, key, kind .. until_then .. value)
    redis.call('ZADD', ends, until_then, key)
  end
  if kind == 'c' then
    redis.call('SET', trace_key, string.format('c%016d', 0) .. value, 'PX', counter_ms)
  else
    append(untraced, trace_key)
  end
end

ignore_full_memory()
for i = 1, count do
  local key, version, outcome, reason = unpack(ARGV, 4 * i + 1, 4 * i + 4)
  local owner, _, failures = note_of(key)
  local record = tonumber(owner) == stamp and redis.call('HGET', records, '=' .. key)
  local is_latest = record and tonumber(record:sub(2, 17)) == tonumber(version)
  if not record or outcome == 'postponed' then
    -- Another flusher took it over, or will when the hold runs out.
  elseif outcome == 'stored' and is_latest then
    append(released, key)
    append(flushed, '=' .. key)
    leave_traces(key, KEYS[8 + i], record)
  elseif outcome ~= 'failed' and not is_latest then
    append(released, key)
    -- Only what was stored stops counting as old, for l1_source_flush.
    append(requeued, outcome == 'stored' and ARGV[1] or redis.call('ZSCORE', held, key), key)
  else
    -- Smaller and smaller batches single out the write that the origin cannot take.
    if count == 1 then failures = failures + 1 end
    redis.call('HSET', notes, key, '0 ' .. math.ceil(count / 4) .. ' ' .. failures .. ' ' .. reason)
    local pause = math.min(FIRST_PAUSE * 2 ^ math.max(failures - 1, 0), LONGEST_PAUSE)
    if outcome == 'rejected' or (is_latest and count == 1 and failures >= most_failures) then
      redis.call('ZREM', held, key)
      redis.call('ZADD', aside, 0, key)
      append(set_aside, i - 1)
      pause = PAUSE_ASIDE
    end
    if outcome == 'rejected' then
      redis.call('ZREM', timers, key)
    else
      redis.call('ZADD', timers, now + pause, key)
    end
  end
end
call_for_all('ZADD', queue, requeued)
call_for_all('DEL', nil, untraced)
call_for_all('ZREM', held, released)
call_for_all('ZREM', timers, released)
call_for_all('HDEL', notes, released)
call_for_all('HDEL', records, flushed)
return set_aside
