// Telling the user.

import * as vscode from "vscode";

/** A notification turns `[text](command:…)` into a link that runs it, and a program's output must not get to do that. */
export function plain(text: string): string {
  return text.replaceAll("](", "] (");
}

export function describe(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** For work that nobody waits for. */
export function reporting(work: PromiseLike<unknown>): void {
  work.then(undefined, (error: unknown) => vscode.window.showErrorMessage(plain(describe(error))));
}
