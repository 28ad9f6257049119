// The side panel. It runs no script: each new picture is a new page.
import * as vscode from "vscode";

import type { Tensor } from "./ownership";
import { drawTensor } from "./picture";

export class Panel implements vscode.Disposable {
  private panel: vscode.WebviewPanel | undefined;
  private readonly media: vscode.Uri;

  constructor(extension: vscode.Uri) {
    this.media = vscode.Uri.joinPath(extension, "media");
  }

  get isOpen(): boolean {
    return this.panel !== undefined;
  }

  open(): void {
    if (this.panel) {
      this.panel.reveal(undefined, true);
      return;
    }
    const place = { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true };
    this.panel = vscode.window.createWebviewPanel("nadya.subviews", "Subviews", place, {
      localResourceRoots: [this.media],
    });
    this.panel.onDidDispose(() => (this.panel = undefined));
    this.show(null);
  }

  show(tensor: Tensor | null): void {
    if (!this.panel) {
      return;
    }
    const { webview } = this.panel;
    const style = webview.asWebviewUri(vscode.Uri.joinPath(this.media, "panel.css")).toString();
    const policy = `default-src 'none'; style-src ${webview.cspSource}`;
    const head = `<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="${policy}"><link rel="stylesheet" href="${style}">`;
    webview.html = `<!DOCTYPE html><html lang="en"><head>${head}</head><body>${drawTensor(tensor)}</body></html>`;
  }

  dispose(): void {
    this.panel?.dispose();
  }
}
