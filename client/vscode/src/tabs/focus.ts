// Giving the focus back. VS Code splits or renames a terminal only by focusing it, and does not say what had the focus.

import * as vscode from "vscode";
import { activate } from "./built-ins";
import type { Layout } from "./layout";
import { lastInput } from "./process";

export class Focus implements vscode.Disposable {
  /** When the user last did something in a file, unless they have gone to another terminal since. */
  private edited = 0;
  private isBorrowed = false;
  private readonly listener = vscode.Disposable.from(
    vscode.window.onDidChangeTextEditorSelection(({ kind }) => kind && (this.edited = Date.now())),
    vscode.window.onDidChangeActiveTextEditor((editor) => editor && !this.isBorrowed && (this.edited = Date.now())),
    vscode.window.onDidChangeActiveTerminal(() => this.isBorrowed || (this.edited = 0)),
  );

  constructor(private readonly layout: Layout) {}

  get isInFile(): boolean {
    const process = this.layout.of(vscode.window.activeTerminal)?.process;
    return vscode.window.activeTextEditor !== undefined && this.edited > (process ? lastInput(process) : 0);
  }

  /** For what the user has not asked for. Only one may be under way. */
  async borrow(act: () => Promise<unknown>): Promise<void> {
    const [tab, file] = [this.layout.of(vscode.window.activeTerminal), this.isInFile ? vscode.window.activeTextEditor : undefined];
    this.isBorrowed = true;
    try {
      await act();
      if (tab?.terminal) await activate(tab.terminal);
      if (file) await vscode.window.showTextDocument(file.document, file.viewColumn);
    } finally {
      this.isBorrowed = false;
    }
  }

  dispose(): void {
    this.listener.dispose();
  }
}
