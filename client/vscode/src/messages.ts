// Telling the user.

import * as vscode from "vscode";
import { next } from "./events";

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

/** The command's messages are written to follow "persist: ". */
export function sentence(text: string): string {
  return /^(persist|systemd|git|\S*[/._`])/.test(text) ? text : text.replace(/^./, (first) => first.toUpperCase());
}

type Question = Partial<Pick<vscode.InputBox, "title" | "prompt" | "placeholder" | "value">>;

/** Asks for a value until `use` takes it, wherever the focus goes meanwhile. A refusal is shown under what was typed. */
export async function ask(question: Question, use: (answer: string) => Promise<unknown>): Promise<void> {
  const box = Object.assign(vscode.window.createInputBox(), question, { ignoreFocusOut: true });
  box.onDidChangeValue(() => (box.validationMessage = undefined));
  box.onDidAccept(async () => {
    if (box.busy) return;
    box.busy = true;
    await use(box.value.trim()).then(
      () => box.hide(),
      (error: unknown) => (box.validationMessage = plain(describe(error))),
    );
    box.busy = false;
  });
  box.show();
  await next(box.onDidHide, () => true);
  box.dispose();
}
