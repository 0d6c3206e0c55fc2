-- For wrk: posts each line of a file in turn, with TURN replaced by a count. Arguments: the file and a token.
local bodies, requests, headers, turn = {}, {}, {}, 0

function init(args)
  headers.Authorization = "Bearer " .. args[2]
  for body in io.lines(args[1]) do
    bodies[#bodies + 1] = body
    requests[#bodies] = not body:find("TURN", 1, true) and wrk.format("POST", nil, headers, body)
  end
end

function request()
  turn = turn + 1
  local line = turn % #bodies + 1
  return requests[line] or wrk.format("POST", nil, headers, (bodies[line]:gsub("TURN", turn)))
end

function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  local p50, p99 = latency:percentile(50), latency:percentile(99)
  print(string.format("%d %d %d %d %d", summary.requests, summary.duration, failed, p50, p99))
end
