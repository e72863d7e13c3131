-- What the scripts that work on the whole backlog start with. docs/format.md describes the keys.
-- Removals come last: while its slot migrates, a key that they empty cannot be touched again.
local records, queue, aside, held, timers, notes, lingering, ends = unpack(KEYS, 1, 8)

-- Redis lets a script that has written go on when memory is full, and flushing is what frees it.
local function ignore_full_memory() redis.call('HDEL', records, 'none') end

local function append(list, first, second)
  list[#list + 1] = first
  list[#list + 1] = second
end

-- One command for a whole list, on the key `name` if there is one, in pieces that fit Lua's stack.
local function call_for_all(command, name, list)
  for first = 1, #list, 2000 do
    local last = math.min(first + 1999, #list)
    if name then
      redis.call(command, name, unpack(list, first, last))
    else
      redis.call(command, unpack(list, first, last))
    end
  end
end

local function lowest_score(name)
  return tonumber(redis.call('ZRANGE', name, 0, 0, 'WITHSCORES')[2])
end

-- The stamp of the flusher that has the key, the largest batch for it, its failures, and why.
local function note_of(key)
  local stamp, largest, failures, reason =
    (redis.call('HGET', notes, key) or '0 1 0 '):match('^(%d+) (%d+) (%d+) (.*)')
  return stamp, tonumber(largest), tonumber(failures), reason
end
