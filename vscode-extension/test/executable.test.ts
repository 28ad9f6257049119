import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { test } from "node:test";

import { findServer } from "../src/executable";

test("the setting comes first, then the workspace's environment, and then PATH", (context) => {
  const root = mkdtempSync(path.join(tmpdir(), "nadya-"));
  context.after(() => {
    rmSync(root, { recursive: true });
  });
  const install = (folder: string, mode = 0o755): string => {
    mkdirSync(path.join(root, folder), { recursive: true });
    writeFileSync(path.join(root, folder, "nadya-ls"), "", { mode });
    return path.join(root, folder, "nadya-ls");
  };
  const find = (setting: string): string | undefined =>
    findServer(setting, [path.join(root, "empty"), path.join(root, "work")], { PATH: `:.:${root}/bin` });

  install("work/venv/bin", 0o644);
  assert.equal(find(""), undefined);
  const onPath = install("bin");
  assert.equal(find(""), onPath);
  const inWorkspace = install("work/.venv/bin");
  assert.equal(find(""), inWorkspace);
  const chosen = install("work/tools");
  for (const setting of [chosen, "tools/nadya-ls", "${workspaceFolder}/tools/nadya-ls"]) {
    assert.equal(find(setting), chosen);
  }
  assert.equal(find("nadya-ls"), onPath);
  assert.equal(find("/no/such/nadya-ls"), undefined);
});
