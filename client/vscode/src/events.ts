// Waiting for the editor.

import type * as vscode from "vscode";

/** The next value that is wanted, or `undefined` if `limitMs` passes first. */
export function next<T>(event: vscode.Event<T>, wanted: (value: T) => boolean, limitMs?: number): Promise<T | undefined> {
  return new Promise((resolve) => {
    const finish = (value?: T): void => {
      listener.dispose();
      clearTimeout(timer);
      resolve(value);
    };
    const listener = event((value) => wanted(value) && finish(value));
    const timer = limitMs === undefined ? undefined : setTimeout(finish, limitMs);
  });
}
