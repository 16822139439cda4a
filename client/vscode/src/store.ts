// What the extension remembers between windows.

import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import * as vscode from "vscode";

/** A file on the machine of the sessions. A memento is kept by the browser, and saved too late for a crash. */
export class Store<T> {
  private readonly path: string;
  private written?: string;

  constructor({ globalStorageUri }: vscode.ExtensionContext, name: string) {
    this.path = join(globalStorageUri.fsPath, `${name}.json`);
  }

  read(): T | undefined {
    try {
      return JSON.parse(readFileSync(this.path, "utf8")) as T;
    } catch {
      return undefined;
    }
  }

  write(value: T): void {
    const text = JSON.stringify(value);
    if (text === this.written) return;
    this.written = text;
    // A server keeps a lost window's extensions running for hours, and they must not speak for it. It will not answer.
    void vscode.commands.executeCommand("setContext", "persist.isOpen", true).then(() => this.replace(text));
  }

  private replace(text: string): void {
    const draft = `${this.path}.${process.pid}`;
    try {
      mkdirSync(dirname(this.path), { recursive: true });
      writeFileSync(draft, text, { mode: 0o600, flush: true });
      renameSync(draft, this.path);
    } catch (error) {
      console.warn(`persist: cannot write ${this.path}`, error);
    }
  }
}
