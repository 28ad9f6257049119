// Gives the server's commands a way to be cancelled, and their results a place.
import path from "node:path";

import * as vscode from "vscode";
import { ExecuteCommandRequest, type LanguageClient, LSPErrorCodes, ResponseError } from "vscode-languageclient/node";

interface Outcome {
  exitCode: number;
  stdout: string;
  stderr: string;
}

const SCHEME = "nadya-listing";
const STAGES = [
  { label: "LLVM IR", stage: "llvm", suffix: ".ll" },
  { label: "Nadya IR", stage: "nadya", suffix: ".txt" },
  { label: "Assembly", stage: "assembly", suffix: ".s" },
];

export class Results implements vscode.TextDocumentContentProvider, vscode.Disposable {
  private readonly output = vscode.window.createOutputChannel("Nadya Run");
  private readonly listings = new Map<string, string>();
  private readonly changed = new vscode.EventEmitter<vscode.Uri>();
  readonly onDidChange = this.changed.event;
  private readonly registration = vscode.workspace.registerTextDocumentContentProvider(SCHEME, this);

  async execute(client: LanguageClient, command: string, parameters: unknown[]): Promise<void> {
    const [uri, name, stage] = parameters as [string, string?, string?];
    const file = path.posix.basename(vscode.Uri.parse(uri).path);
    const isListing = command === "nadya.showIr";
    const isRun = !isListing && command !== "nadya.compile";
    // A notification reads links in its title, so that holds no file name.
    const title = isRun ? "Running the Nadya program" : "Compiling the Nadya program";
    const outcome = await vscode.window.withProgress(
      { title, location: vscode.ProgressLocation.Notification, cancellable: true },
      (_, token) =>
        client.sendRequest(ExecuteCommandRequest.type, { command, arguments: parameters }, token).then(
          (result: Outcome) => result,
          (error: unknown) => {
            if (error instanceof ResponseError && error.code === LSPErrorCodes.RequestCancelled) {
              return undefined;
            }
            throw error;
          },
        ),
    );
    if (outcome && (!isListing || outcome.exitCode)) {
      this.output.replace(`${outcome.stdout}${outcome.stderr}[${file} ended with status ${outcome.exitCode}]\n`);
      this.output.show(true);
    } else if (outcome) {
      const suffix = STAGES.find((known) => known.stage === (stage ?? "llvm"))?.suffix ?? "";
      await this.showListing(vscode.Uri.from({ scheme: SCHEME, path: (name ?? file) + suffix }), outcome.stdout);
    }
  }

  provideTextDocumentContent(uri: vscode.Uri): string | undefined {
    return this.listings.get(uri.path);
  }

  private async showListing(uri: vscode.Uri, text: string): Promise<void> {
    this.listings.set(uri.path, text);
    this.changed.fire(uri);
    await vscode.window.showTextDocument(uri, { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true });
  }

  dispose(): void {
    vscode.Disposable.from(this.output, this.changed, this.registration).dispose();
  }
}

export async function chooseStage(): Promise<string | undefined> {
  return (await vscode.window.showQuickPick(STAGES, { title: "Show the program as" }))?.stage;
}
