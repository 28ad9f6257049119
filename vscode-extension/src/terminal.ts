// Runs a file in a terminal.
import { realpathSync } from "node:fs";
import path from "node:path";

import * as vscode from "vscode";

// The paths are the script's arguments, so the shell reads nothing into them.
// The trap keeps the terminal open after Ctrl-C.
const SCRIPT = `trap : INT; "$0" run "$1"; printf '\\n[ended with status %d; Enter closes this]' $?; read -r _`;

let previous: vscode.Terminal | undefined;

export async function runInTerminal(server: string, document: vscode.TextDocument): Promise<void> {
  const file = document.isUntitled ? await vscode.workspace.save(document.uri) : document.uri;
  if (!file) {
    return;
  }
  const sources = vscode.workspace.textDocuments.filter((other) => other.languageId === "nadya" && !other.isUntitled);
  const saved = await Promise.all(sources.filter((source) => source.isDirty).map(async (source) => source.save()));
  if (saved.includes(false)) {
    return;
  }
  previous?.dispose();
  previous = vscode.window.createTerminal({
    name: "Nadya",
    cwd: path.dirname(file.fsPath),
    shellPath: "/bin/sh",
    shellArgs: ["-c", SCRIPT, path.join(path.dirname(realpathSync(server)), "nadya"), file.fsPath],
    isTransient: true,
  });
  previous.show(true);
}
