-- Uses Neovim's own LSP commands on the file that is given, and prints what it saw as JSON.
vim.cmd.edit(arg[1])
local seen = {}

local function wait_for(name, look)
  assert(vim.wait(30000, function()
    seen[name] = look()
    return seen[name] ~= nil
  end, 20), "nothing came for " .. name)
end

local function line(number)
  return vim.fn.getline(number)
end

wait_for("diagnostics", function()
  local found = vim.diagnostic.get(0)
  return found[1] and vim.tbl_map(function(d) return { d.code, line(d.lnum + 1):sub(d.col + 1, d.end_col) } end, found)
end)

vim.api.nvim_win_set_cursor(0, { 2, 12 })
vim.lsp.buf.code_action({ apply = true, context = { only = { "quickfix" } } })
wait_for("fixed", function() return line(1):find("mut") and #vim.diagnostic.get(0) == 0 and line(1) or nil end)

vim.api.nvim_win_set_cursor(0, { 3, 5 })
vim.lsp.buf.hover()
wait_for("hover", function()
  local window = vim.b.lsp_floating_preview
  return window and table.concat(vim.api.nvim_buf_get_lines(vim.api.nvim_win_get_buf(window), 0, -1, false), "\n")
end)

vim.api.nvim_win_set_cursor(0, { 1, 9 })
vim.lsp.buf.rename("picture")
wait_for("renamed", function() return line(2):find("picture") and line(2) end)

vim.lsp.buf.format({ timeout_ms = 30000 })
seen.formatted = line(4)

wait_for("hints", function()
  local labels = vim.tbl_map(function(hint) return hint.inlay_hint.label end, vim.lsp.inlay_hint.get({ bufnr = 0 }))
  return vim.list_contains(labels, "frees picture") and labels or nil
end)
wait_for("token", function()
  local token = (vim.lsp.semantic_tokens.get_at_pos(0, 1, 17) or {})[1]
  return token and token.modifiers.mutable and token.type
end)

vim.lsp.handlers["window/showMessage"] = function(_, message) seen.output = message.message end
wait_for("lens", function()
  for _, entry in ipairs(vim.lsp.codelens.get({ bufnr = 0 })) do
    if entry.lens.command.title == "Run" then return entry.lens.command end
  end
end)
vim.lsp.get_clients()[1]:exec_cmd(seen.lens)
wait_for("output", function() return seen.output end)

io.stdout:write(vim.json.encode(seen))
