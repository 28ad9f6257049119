// Marks a binding's life in the gutter. Each state has its own shape, and a label on the line where it starts.
import * as vscode from "vscode";

import type { Life, State } from "./ownership";

type Mark = State | "freed";

const MARKS: Record<Mark, { label: string; colour: string; shape: string }> = {
  live: { label: "live", colour: "#2f9e5f", shape: "M7 0h2v20H7z" },
  shared: { label: "shared", colour: "#2b8fdb", shape: "M4 0h2v20H4zM10 0h2v20h-2z" },
  exclusive: { label: "exclusive", colour: "#c77c00", shape: "M4 0h8v20H4z" },
  moved: { label: "moved", colour: "#b964c9", shape: "M7 0h2v9h2V5l5 5-5 5v-4H7z" },
  freed: { label: "freed", colour: "#e0533f", shape: "M7 0h2v13h5v4H2v-4h5z" },
};

export class LifeMarks implements vscode.Disposable {
  private readonly gutters = Object.entries(MARKS).map(([mark, { colour, shape }]) => {
    const svg = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 20" preserveAspectRatio="none"><path fill="${colour}" d="${shape}"/></svg>`;
    const gutterIconPath = vscode.Uri.parse(`data:image/svg+xml;base64,${Buffer.from(svg).toString("base64")}`);
    return {
      mark,
      type: vscode.window.createTextEditorDecorationType({ gutterIconPath, gutterIconSize: "100% 100%" }),
    };
  });
  private readonly labels = vscode.window.createTextEditorDecorationType({
    after: { margin: "0 0 0 2em", fontStyle: "italic" },
  });
  private marked: vscode.TextEditor | undefined;

  show(editor: vscode.TextEditor, life: Life | null): void {
    if (this.marked && this.marked !== editor) {
      this.show(this.marked, null);
    }
    this.marked = life ? editor : undefined;
    const states = new Map(life?.lines.map(({ line, state }) => [line, state]));
    const freed = new Set(life?.freed);
    const lines = [...new Set([...states.keys(), ...freed])];
    const markOf = (line: number): Mark => (freed.has(line) ? "freed" : (states.get(line) ?? "live"));
    for (const { mark, type } of this.gutters) {
      editor.setDecorations(
        type,
        lines.filter((line) => markOf(line) === mark).map((line) => endOf(editor, line)),
      );
    }
    const labels = lines.flatMap((line) => {
      const state = states.get(line);
      const isNew =
        state !== undefined && state !== states.get(line - 1) && !(state === "live" && states.has(line - 1));
      const words = [...(isNew ? [MARKS[state].label] : []), ...(freed.has(line) ? [MARKS.freed.label] : [])];
      const after = { contentText: `${life?.name ?? ""}: ${words.join(", ")}`, color: MARKS[markOf(line)].colour };
      return words.length ? [{ range: endOf(editor, line), renderOptions: { after } }] : [];
    });
    editor.setDecorations(this.labels, labels);
  }

  dispose(): void {
    vscode.Disposable.from(this.labels, ...this.gutters.map(({ type }) => type)).dispose();
  }
}

function endOf(editor: vscode.TextEditor, line: number): vscode.Range {
  const { end } = editor.document.lineAt(line).range;
  return new vscode.Range(end, end);
}
