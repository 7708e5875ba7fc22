-- Lua workload: the interpreter loop, tables, strings, the collector, coroutines, errors and the parser.
math.randomseed(42)

local function fibonacci(n)
  return n < 2 and n or fibonacci(n - 1) + fibonacci(n - 2)
end
print("calls", fibonacci(27))

local numbers = {}
for i = 1, 40000 do numbers[i] = math.random(1000000) end
table.sort(numbers, function(a, b) return a > b end)
print("sort", numbers[1], numbers[20000], numbers[#numbers])

local words = {}
for i = 1, 30000 do words[i] = string.format("%s%x", ("ab"):rep(i % 3 + 1), numbers[i] % 4093) end
local text, counts, distinct = table.concat(words, " "), {}, 0
for word in text:gmatch("%w+") do counts[word] = (counts[word] or 0) + 1 end
for _ in pairs(counts) do distinct = distinct + 1 end
print("strings", distinct, select(2, text:gsub("(a)(b+)%d", "%2%1")), #text:upper():reverse())

local function tree(depth)
  return depth == 0 and {} or { tree(depth - 1), tree(depth - 1) }
end
local function size(node)
  return node[1] and 1 + size(node[1]) + size(node[2]) or 1
end
local nodes = 0
for _ = 1, 30 do nodes = nodes + size(tree(11)) end
print("collector", nodes)

local Vector = {}
Vector.__index = Vector
Vector.__add = function(a, b) return setmetatable({ x = a.x + b.x, y = a.y + b.y }, Vector) end
function Vector:length() return math.sqrt(self.x ^ 2 + self.y ^ 2) end
local position = setmetatable({ x = 0, y = 0 }, Vector)
for i = 1, 80000 do position = position + { x = i % 7 / 8, y = i // 1000 } end
print("metatables", string.format("%.3f", position:length()))

local squares = coroutine.wrap(function()
  for i = 1, math.maxinteger do coroutine.yield(i * i) end
end)
local total, caught = 0, 0
for i = 1, 50000 do
  total = (total ~ squares()) + 1
  if i % 5 == 0 and not pcall(error, { code = i }) then caught = caught + 1 end
end
print("coroutines", total, caught)

local compiled = 0
for i = 1, 3000 do
  local source = ("local t = {%d, n = 'x'} for k = 1, 3 do t[1] = t[1] * k + #t.n end return t[1]"):format(i)
  compiled = compiled + load(string.dump(load(source)))()
end
print("parser", compiled, string.unpack("<i4", string.pack("<i4", compiled % 1000)))
