-- Queues writes that were set aside again: those of the keys from ARGV[3] on, or if there are none,
-- some from a lexical bound on. Returns the last key.
--include backlog.lua
ignore_full_memory()
local keys = #ARGV > 2 and {unpack(ARGV, 3)} or
  redis.call('ZRANGEBYLEX', aside, ARGV[1] .. ARGV[2], '+', 'LIMIT', 0, 256)
local retried, queued = {}, {}
for _, key in ipairs(keys) do
  local record = redis.call('ZSCORE', aside, key) and redis.call('HGET', records, '=' .. key)
  if record then
    append(retried, key)
    append(queued, record:sub(2, 17), key)
  end
end
call_for_all('ZADD', queue, queued)
call_for_all('ZREM', aside, retried)
call_for_all('ZREM', timers, retried)
return {keys[#keys]}
