// Asks the server about ownership whenever the cursor comes to rest.
import * as vscode from "vscode";

import type { LifeMarks } from "./life";
import type { Ownership } from "./ownership";
import type { Panel } from "./panel";
import type { Server } from "./server";

const MILLISECONDS_AT_REST = 60;

export class CursorFollower implements vscode.Disposable {
  private timer: NodeJS.Timeout | undefined;
  private request: vscode.CancellationTokenSource | undefined;
  private readonly listeners: vscode.Disposable;

  constructor(
    private readonly server: Server,
    private readonly marks: LifeMarks,
    private readonly panel: Panel,
  ) {
    this.listeners = vscode.Disposable.from(
      vscode.window.onDidChangeTextEditorSelection(this.follow),
      vscode.window.onDidChangeActiveTextEditor(this.follow),
      vscode.workspace.onDidChangeTextDocument(({ document }) => {
        if (document.languageId === "nadya") {
          this.follow();
        }
      }),
      vscode.workspace.onDidChangeConfiguration(this.follow),
      server.onDidStart(this.follow),
    );
  }

  readonly follow = (): void => {
    this.stop();
    this.timer = setTimeout(() => void this.update(), MILLISECONDS_AT_REST);
  };

  private async update(): Promise<void> {
    const editor = vscode.window.activeTextEditor;
    if (editor?.document.languageId !== "nadya") {
      return;
    }
    const showsLife = vscode.workspace.getConfiguration("nadya").get<boolean>("life.enabled");
    const { token } = (this.request = new vscode.CancellationTokenSource());
    const { document, selection } = editor;
    const version = document.version;
    const found = showsLife || this.panel.isOpen ? await this.ask(document, selection.active, token) : null;
    if (!token.isCancellationRequested && document.version === version) {
      this.marks.show(editor, showsLife ? (found?.life ?? null) : null);
      this.panel.show(found?.tensor ?? null);
    }
  }

  private async ask(
    document: vscode.TextDocument,
    position: vscode.Position,
    token: vscode.CancellationToken,
  ): Promise<Ownership | null> {
    const { client } = this.server;
    const params = client?.code2ProtocolConverter.asTextDocumentPositionParams(document, position);
    // A request that an edit has outdated fails, and that edit brings the next one.
    return (await client?.sendRequest<Ownership | null>("nadya/ownership", params, token).catch(() => null)) ?? null;
  }

  private stop(): void {
    clearTimeout(this.timer);
    this.request?.cancel();
  }

  dispose(): void {
    this.stop();
    this.listeners.dispose();
  }
}
