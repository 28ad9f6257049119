// Starts and stops `nadya-ls`, and shows its state in the status bar.
import * as vscode from "vscode";
import { LanguageClient, State } from "vscode-languageclient/node";

import { findServer, HOW_TO_INSTALL } from "./executable";

export type CommandHandler = (command: string, parameters: unknown[]) => Promise<void>;

/** The extension has its own grammar and snippets, and shows the results of commands itself. */
const DONE_HERE = {
  "semanticTokens.syntax": false,
  "completion.snippets": false,
  "commands.showResults": false,
};

export class Server implements vscode.Disposable {
  readonly log = vscode.window.createOutputChannel("Nadya Language Server", { log: true });
  private readonly status = vscode.window.createStatusBarItem("nadya.status", vscode.StatusBarAlignment.Left);
  private readonly started = new vscode.EventEmitter<void>();
  readonly onDidStart = this.started.event;
  private current: LanguageClient | undefined;
  private turn = Promise.resolve();

  constructor(private readonly onCommand: CommandHandler) {
    this.status.name = "Nadya";
  }

  get client(): LanguageClient | undefined {
    return this.current?.isRunning() ? this.current : undefined;
  }

  /** Restarts take turns, so that two servers never run at once. */
  restart(): Promise<void> {
    return (this.turn = this.turn
      .then(() => this.stop())
      .then(() => {
        this.start();
      }));
  }

  async stop(): Promise<void> {
    const client = this.current;
    this.current = undefined;
    // The client kills a server that does not stop in time, and then throws.
    await client?.dispose().catch(() => undefined);
  }

  /** Says how to install it if it is missing. In a workspace that is not trusted there is none. */
  find(): string | undefined {
    if (!vscode.workspace.isTrusted) {
      this.show("shield", "The language server starts once you trust this workspace.", "workbench.trust.manage");
      return undefined;
    }
    const setting = vscode.workspace.getConfiguration("nadya").get<string>("server.path", "");
    const folders = (vscode.workspace.workspaceFolders ?? []).map(({ uri }) => uri.fsPath);
    const found = findServer(setting, folders, process.env);
    if (!found) {
      const problem = setting ? "The setting nadya.server.path names no program." : "Cannot find nadya-ls.";
      this.show("error", `${problem} Click to look again.`, "nadya.restartServer");
      void offerSettings(`${problem} ${HOW_TO_INSTALL}`);
    }
    return found;
  }

  private start(): void {
    const command = this.find();
    if (!command) {
      return;
    }
    const client = new LanguageClient(
      "nadya",
      "Nadya",
      { command, args: ["--stdio"] },
      {
        documentSelector: ["file", "untitled"].map((scheme) => ({ scheme, language: "nadya" })),
        initializationOptions: DONE_HERE,
        outputChannel: this.log,
        middleware: { executeCommand: this.onCommand },
      },
    );
    this.current = client;
    client.onDidChangeState(({ newState }) => {
      if (newState === State.Running) {
        this.show("check", `${command} is running. Click to restart it.`, "nadya.restartServer");
        this.started.fire();
      } else if (newState === State.Starting) {
        this.show("loading~spin", `${command} is starting.`, "nadya.showLog");
      } else if (client === this.current) {
        this.show("error", `${command} has stopped. Click for its log.`, "nadya.showLog");
      }
    });
    // It shows its own errors. Nothing waits for it, so a program that never answers holds up no restart.
    client.start().catch(() => undefined);
  }

  private show(icon: string, tooltip: string, command: string): void {
    Object.assign(this.status, { text: `$(${icon}) Nadya`, tooltip, command });
    this.status.show();
  }

  dispose(): void {
    vscode.Disposable.from(this.status, this.started, this.log).dispose();
  }
}

async function offerSettings(message: string): Promise<void> {
  const choice = await vscode.window.showErrorMessage(message, "Set its path", "Look again");
  if (choice === "Set its path") {
    await vscode.commands.executeCommand("workbench.action.openSettings", "nadya.server.path");
  } else if (choice) {
    await vscode.commands.executeCommand("nadya.restartServer");
  }
}
