-- Sets a key's bits in a part of the filter, and in its successor during a rebuild. Each part has
-- its own size. One that is missing stays missing, since it would deny every other key.
local header, block_size = 16, 64
for _, part in ipairs(KEYS) do
  local blocks = math.floor((redis.call('STRLEN', part) - header) / block_size)
  if blocks > 0 then
    local block = math.floor(ARGV[1] * blocks / 2 ^ 32)
    for word = 0, 7 do
      local bit = (header + block * block_size) * 8 + word * 64 + ARGV[2]:byte(word + 1)
      -- A write would make every process read the part again.
      if redis.call('GETBIT', part, bit) == 0 then redis.call('SETBIT', part, bit, 1) end
    end
  end
end
return 0
