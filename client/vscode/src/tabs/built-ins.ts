// VS Code's own commands for a tab. It tells extensions nothing of what they do, so these run in their place, from
// the same menus and keys, and then call them.

import * as vscode from "vscode";
import { next } from "../events";

export interface Observer {
  recoloured(terminal: vscode.Terminal, color: string): void;
  gaveIcon(terminal: vscode.Terminal, icon: string): void;
  /** The new name may come much later, or never. */
  renaming(terminal: vscode.Terminal): void;
  cleared(terminal: vscode.Terminal): void;
  unsplit(terminal: vscode.Terminal): void;
  joined(): void;
}

const TERMINAL = "workbench.action.terminal.";
/** The commands of the Escape key in a picker. */
const CANCELS = ["workbench.action.closeQuickOpen", "quickInput.hide"];
/** A window that is this slow is not waited for. */
const SHOWING_MS = 10_000;

type Handler = (...args: unknown[]) => Promise<unknown>;

export class BuiltIns implements vscode.Disposable {
  private readonly handlers = new Map<string, Handler>();
  private readonly registered = new Map<string, vscode.Disposable>();

  constructor(observer: Observer) {
    const pickers: Record<string, (terminal: vscode.Terminal) => Promise<void>> = {
      changeColor: async (terminal) => {
        const color = await this.pickColor();
        if (color !== undefined) observer.recoloured(terminal, color);
      },
      changeIcon: async (terminal) => {
        const icon = await this.call<{ id: string } | undefined>(`${TERMINAL}changeIcon`);
        if (icon) observer.gaveIcon(terminal, icon.id);
      },
    };
    for (const [name, pick] of Object.entries(pickers)) {
      // Only the command for the active tab returns what was picked, and it cannot serve several tabs at once.
      this.replace(TERMINAL + name, async () => vscode.window.activeTerminal && pick(vscode.window.activeTerminal));
      this.replace(`${TERMINAL}${name}ActiveTab`, async (...args) => {
        const [only, ...more] = targets(args);
        if (only === undefined || more.length > 0) return this.call(`${TERMINAL}${name}ActiveTab`);
        return whileActive(only, () => pick(only));
      });
    }
    for (const name of ["rename", "renameActiveTab", "renameWithArg"]) {
      this.replace(TERMINAL + name, (...args) => {
        targets(args).forEach((terminal) => observer.renaming(terminal));
        return this.call(TERMINAL + name, ...args.filter((arg) => name === "renameWithArg" && arg));
      });
    }
    this.replace(`${TERMINAL}clear`, async () => {
      const terminal = vscode.window.activeTerminal;
      await this.call(`${TERMINAL}clear`);
      if (terminal) observer.cleared(terminal);
    });
    this.replace(`${TERMINAL}unsplit`, async (...args) => {
      for (const terminal of targets(args)) {
        await activate(terminal);
        await this.call(`${TERMINAL}unsplit`);
        observer.unsplit(terminal);
      }
    });
    for (const name of ["join", "joinActiveTab"]) {
      this.replace(TERMINAL + name, () => this.call(TERMINAL + name).then(() => observer.joined()));
    }
  }

  /** Names a tab, without that passing for the user's doing. */
  rename(terminal: vscode.Terminal, name: string): Promise<void> {
    return whileActive(terminal, () => this.call(`${TERMINAL}renameWithArg`, { name }));
  }

  dispose(): void {
    [...this.handlers.keys()].forEach((id) => this.restore(id));
  }

  /** Empty for "Reset to default". The picker returns nothing for that, as it does for Escape. */
  private async pickColor(): Promise<string | undefined> {
    let nothing: "" | undefined = "";
    for (const id of CANCELS) {
      this.replace(id, () => {
        nothing = undefined;
        return this.call(id);
      });
    }
    try {
      return (await this.call<string | undefined>(`${TERMINAL}changeColor`)) ?? nothing;
    } finally {
      CANCELS.forEach((id) => this.restore(id));
    }
  }

  private replace(id: string, handler: Handler): void {
    this.restore(id);
    try {
      this.registered.set(id, vscode.commands.registerCommand(id, handler));
      this.handlers.set(id, handler);
    } catch {
      // Another extension has replaced it already.
    }
  }

  private restore(id: string): void {
    this.registered.get(id)?.dispose();
    this.registered.delete(id);
    this.handlers.delete(id);
  }

  /** Runs VS Code's own command, which is there only while ours is not. */
  private async call<T>(id: string, ...args: unknown[]): Promise<T> {
    const handler = this.handlers.get(id);
    this.restore(id);
    try {
      return await vscode.commands.executeCommand<T>(id, ...args);
    } finally {
      if (handler && !CANCELS.includes(id)) this.replace(id, handler);
    }
  }
}

/** A tab's menu passes the selected tabs. From anywhere else a command is for the active one. */
function targets([first, all]: unknown[]): vscode.Terminal[] {
  const given = vscode.window.terminals.filter((terminal) => terminal === first || (Array.isArray(all) && all.includes(terminal)));
  return given.length > 0 || vscode.window.activeTerminal === undefined ? given : [vscode.window.activeTerminal];
}

/** It takes the focus, because VS Code's commands prefer whichever terminal has that to the active one. */
export async function activate(terminal: vscode.Terminal): Promise<void> {
  if (vscode.window.activeTerminal === terminal) return;
  terminal.show();
  await next(vscode.window.onDidChangeActiveTerminal, (active) => active === terminal, SHOWING_MS);
}

async function whileActive(terminal: vscode.Terminal, act: () => Promise<unknown>): Promise<void> {
  const before = vscode.window.activeTerminal;
  await activate(terminal);
  if (vscode.window.activeTerminal === terminal) await act();
  if (before && before !== terminal && !before.exitStatus) await activate(before);
}
