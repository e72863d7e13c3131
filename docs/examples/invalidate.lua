-- Invalidates KEYS[1] as libl1cache does: loads of it that are under way will not be stored.
-- Run it after committing a change to the origin:  redis-cli --eval invalidate.lua KEY
-- It may fail while the key's cluster slot is moving. Then run it again.
local function crc16(text)
  local crc = 0
  for i = 1, #text do
    crc = bit.bxor(crc, text:byte(i) * 256)
    for _ = 1, 8 do crc = crc >= 0x8000 and bit.bxor(crc * 2, 0x11021) or crc * 2 end
  end
  return crc
end

-- The companion ends in two bytes that put it in the key's cluster slot.
local stem = KEYS[1] .. '~l1~'
for wanted = crc16(KEYS[1]) % 16384, 65535, 16384 do
  local ending = wanted
  for _ = 1, 16 do ending = bit.bxor(ending, ending % 2 * 0x11021) / 2 end
  ending = struct.pack('>H', bit.bxor(ending, crc16(stem)))
  if not ending:find('}', 1, true) then
    -- In one command, or a moving slot could have the other key on another node.
    return redis.call('DEL', KEYS[1], stem .. ending)
  end
end
