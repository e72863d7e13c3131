-- Returns the key, record and reason of some writes that are set aside, from a lexical bound on.
--include backlog.lua
local reply, bytes = {}, 0
for _, key in ipairs(redis.call('ZRANGEBYLEX', aside, ARGV[1] .. ARGV[2], '+', 'LIMIT', 0, 256)) do
  local record = redis.call('HGET', records, '=' .. key)
  if record then
    append(reply, key, record)
    append(reply, (select(4, note_of(key))))
    bytes = bytes + #key + #record
  end
  if bytes >= 4194304 then break end
end
return reply
