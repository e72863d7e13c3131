-- Sets a key's bits in a part of the filter, and in its successor during a rebuild. Each part has
-- its own size. One that is missing stays missing, since it would deny every other key.
local header, block_size = 16, 64
for _, part in ipairs(KEYS) do
  local blocks = math.floor((redis.call('STRLEN', part) - header) / block_size)
  if blocks > 0 then
    local start = header + math.floor(ARGV[1] * blocks / 2 ^ 32) * block_size
    local old = redis.call('GETRANGE', part, start, start + block_size - 1)
    local bytes = {old:byte(1, -1)}
    for word = 0, 7 do
      local place = ARGV[2]:byte(word + 1)
      local at = word * 8 + bit.rshift(place, 3) + 1
      bytes[at] = bit.bor(bytes[at], bit.rshift(128, place % 8))
    end
    local new = string.char(unpack(bytes))
    -- A write would make every process read the part again.
    if new ~= old then redis.call('SETRANGE', part, start, new) end
  end
end
return 0
