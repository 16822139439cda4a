// A line of the settings view.

import * as vscode from "vscode";
import * as cli from "../cli";

/** A click runs `act`. */
export interface Row {
  /** Its key in config.toml, if it has one. */
  key?: string;
  label: string;
  description?: string;
  tooltip?: string;
  icon?: vscode.ThemeIcon;
  act?: () => PromiseLike<unknown> | undefined;
  children?: Row[];
  isFolded?: boolean;
}

/** For a command that prints a secret and its QR code, which need a terminal. */
export function showInTerminal(name: string, args: string[]): undefined {
  const shellArgs = ["-c", '"$@"; printf "Press Enter to close."; read -r _', "sh", cli.program(), ...args];
  vscode.window.createTerminal({ name, shellPath: "/bin/sh", shellArgs, isTransient: true, location: vscode.TerminalLocation.Editor }).show();
}
