// Opening the terminal for a tab, where the layout has it.

import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import * as cli from "../cli";
import { next } from "../events";
import { colorOf, titleOf } from "../looks";
import type { Session } from "../types";
import { activate } from "./built-ins";
import type { Tab } from "./layout";

/**
 * A server learns a tab's colour and icon from one timer of 500 ms for all tabs, which each new terminal starts again.
 * What it has not learnt is lost at a reload.
 */
const LOOKS_MS = 700;
/** A terminal that failed to start never gets a process. */
const LAUNCH_MS = 20_000;

export type Around = (act: () => Promise<void>) => Promise<void>;

export class Launcher {
  /** The tab for which VS Code's own command is making a terminal. */
  private splitting?: { tab: Tab; args: string[] };
  private looksSaved = Promise.resolve();

  /** Returns whether the terminal is one that a launch is waiting for. If so its tab has it. */
  claim(terminal: vscode.Terminal): boolean {
    const { shellArgs } = terminal.creationOptions as vscode.TerminalOptions;
    if (this.splitting === undefined || String(shellArgs) !== String(this.splitting.args)) return false;
    this.splitting.tab.terminal = terminal;
    this.splitting = undefined;
    return true;
  }

  /**
   * `session` is missing if the tab's was a blank shell that has gone. Only one launch may be under way. The part that
   * takes the focus is done by way of `around`.
   */
  async launch(tab: Tab, session: Session | undefined, neighbour?: vscode.Terminal, around: Around = (act) => act()): Promise<void> {
    await this.looksSaved;
    if (session && tab.blank === undefined) tab.title = titleOf(session);
    const [color, icon] = [tab.color ?? (session && colorOf(session)), tab.icon ?? session?.tags.icon];
    const args = argumentsFor(tab, session);
    const common = { name: tab.title, cwd: tab.blank && existing(tab.blank.cwd), env: { PERSIST_WORKSPACE: "${workspaceFolder}" } };
    tab.painted = color;
    await around(async () => {
      if (neighbour && !tab.editor) {
        // The API splits only a terminal that it has yet to announce.
        const config = { ...common, executable: cli.program(), args, color, icon: { id: icon ?? "terminal" } };
        return this.split(tab, neighbour, { ...config, isExtensionOwnedTerminal: true });
      }
      tab.terminal = vscode.window.createTerminal({
        ...common,
        shellPath: cli.program(),
        shellArgs: args,
        color: color ? new vscode.ThemeColor(color) : undefined,
        iconPath: new vscode.ThemeIcon(icon ?? "terminal"),
        location: tab.editor ? { viewColumn: tab.editor.column } : vscode.TerminalLocation.Panel,
      });
      // Until it has been shown, a terminal has some other's size, and its session would be repainted for that.
      if (!tab.editor) tab.terminal.show(true);
      await launched(tab.terminal);
    });
    if (tab.terminal) await launched(tab.terminal);
    if (color || icon) this.looksSaved = sleep(LOOKS_MS);
  }

  private async split(tab: Tab, neighbour: vscode.Terminal, config: { args: string[] } & Record<string, unknown>): Promise<void> {
    await activate(neighbour);
    this.splitting = { tab, args: config.args };
    await vscode.commands.executeCommand("workbench.action.terminal.split", { config, location: vscode.TerminalLocation.Panel });
    this.splitting = undefined;
  }
}

/** Waits until the terminal has its process, or has failed to get one. */
export async function launched(terminal: vscode.Terminal): Promise<void> {
  await Promise.race([terminal.processId, next(vscode.window.onDidCloseTerminal, (closed) => closed === terminal, LAUNCH_MS)]);
}

function argumentsFor({ session: id, blank }: Tab, session?: Session): string[] {
  if (session?.host !== undefined) return cli.onHost(session.host, ["attach", "--no-create", session.name]);
  return ["shell", `--session=${id ?? ""}`, ...(blank ? ["--or-new", "--", ...blank.command] : [])];
}

/** VS Code refuses to start a terminal in a folder that has gone. */
function existing(folder: string): string | undefined {
  return existsSync(folder) ? folder : undefined;
}
