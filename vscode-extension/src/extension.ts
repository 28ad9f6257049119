// Puts the parts together. All knowledge of the language is the server's.
import * as vscode from "vscode";

import { CursorFollower } from "./cursor";
import { LifeMarks } from "./life";
import { Panel } from "./panel";
import { chooseStage, Results } from "./results";
import { Server } from "./server";
import { runInTerminal } from "./terminal";

let running: Server | undefined;

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const results = new Results();
  const execute = async (command: string, parameters: unknown[]): Promise<void> => {
    await (server.client ? results.execute(server.client, command, parameters) : server.restart());
  };
  const server: Server = (running = new Server(execute));
  const marks = new LifeMarks();
  const panel = new Panel(context.extensionUri);
  const follower = new CursorFollower(server, marks, panel);
  const commands: Record<string, () => unknown> = {
    "nadya.restartServer": () => server.restart(),
    "nadya.showLog": () => {
      server.log.show();
    },
    "nadya.showSubviews": () => {
      panel.open();
      follower.follow();
    },
    "nadya.runInTerminal": async () => {
      const [program, document] = [server.find(), vscode.window.activeTextEditor?.document];
      if (program && document) {
        await runInTerminal(program, document);
      }
    },
    "nadya.compileFile": async () => {
      const uri = vscode.window.activeTextEditor?.document.uri.toString();
      if (uri) {
        await execute("nadya.compile", [uri]);
      }
    },
    "nadya.showListing": async () => {
      const [uri, stage] = [vscode.window.activeTextEditor?.document.uri.toString(), await chooseStage()];
      if (uri && stage) {
        await execute("nadya.showIr", [uri, null, stage]);
      }
    },
  };
  context.subscriptions.push(
    ...[results, server, marks, panel, follower],
    ...Object.entries(commands).map(([name, run]) => vscode.commands.registerCommand(name, run)),
    vscode.workspace.onDidGrantWorkspaceTrust(() => server.restart()),
    vscode.workspace.onDidChangeConfiguration(async (change) => {
      if (change.affectsConfiguration("nadya.server.path")) {
        await server.restart();
      }
    }),
  );
  await server.restart();
}

export async function deactivate(): Promise<void> {
  await running?.stop();
}
