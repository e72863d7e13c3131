-- Extends a flusher's hold on those of its keys that are still its own.
--include backlog.lua
--include now.lua
local stamp, deadline, deadlines = tonumber(ARGV[1]), string.format('%d', now + ARGV[2]), {}
for i = 3, #ARGV do
  if tonumber((note_of(ARGV[i]))) == stamp then append(deadlines, deadline, ARGV[i]) end
end
ignore_full_memory()
call_for_all('ZADD', timers, deadlines)
return 0
