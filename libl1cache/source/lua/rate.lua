-- Books `cost` on a schedule that the fleet shares, and returns how long the caller must wait for
-- its turn, or null if that is longer than `patience`. All times are in microseconds.
local cost, tolerance, patience = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
--include now.lua
local booked = math.max(tonumber(redis.call('GET', KEYS[1])) or 0, now) + cost
local wait = math.max(booked - tolerance - now, 0)
if wait > patience then return false end
redis.call('SET', KEYS[1], string.format('%d', booked), 'PX', string.format('%d', (booked - now) / 1000 + 2))
return wait
