-- Starts an empty successor to a part of the filter, which collects additions from now on.
local successor, header, last_byte, ms = KEYS[1], unpack(ARGV)
redis.call('SET', successor, header, 'PX', ms)
return redis.call('SETRANGE', successor, last_byte, '\0')
