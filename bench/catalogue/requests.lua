-- For wrk: GETs of products 1 to N, by Zipf 0.99, and a last line of figures for load.py.
local SAMPLES = 200000
local sequence, position = {}, 0

function init(arguments)
  local products = tonumber(arguments[1])
  local total = 0
  for rank = 1, products do total = total + rank ^ -0.99 end
  for rank = 1, products do
    local text = wrk.format('GET', '/products/' .. rank)
    for _ = 1, math.floor(SAMPLES * rank ^ -0.99 / total + 0.5) do
      sequence[#sequence + 1] = text
    end
  end
  math.randomseed(1)
  for i = #sequence, 2, -1 do
    local other = math.random(i)
    sequence[i], sequence[other] = sequence[other], sequence[i]
  end
end

function request()
  position = position % #sequence + 1
  return sequence[position]
end

function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print(summary.requests, summary.duration, latency:percentile(50), latency:percentile(99), failed)
end
