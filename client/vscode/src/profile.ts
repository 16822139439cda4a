// The terminal profile: setting it up, and noticing a terminal that should have had it.

import { join } from "node:path";
import * as vscode from "vscode";
import * as cli from "./cli";
import { plain, reporting } from "./messages";
import { identify, isPlainShell, programName } from "./tabs/process";

const DEFAULT = "defaultProfile.linux";
const PROFILES = "profiles.linux";
/** A terminal that is older than the window by more than this, in hundredths of a second, was not started by it. */
const OPENING = 60 * 100;

function settings(): vscode.WorkspaceConfiguration {
  return vscode.workspace.getConfiguration("terminal.integrated");
}

/** What the user's own settings say. In a remote window they are on another machine, and the server's override them. */
function usersOwn(key: string): unknown {
  return (settings().inspect(key) as { globalLocalValue?: unknown } | undefined)?.globalLocalValue;
}

export async function setUp({ globalStorageUri }: vscode.ExtensionContext): Promise<void> {
  // This editor's own file, wherever its data is. Our storage is in User/globalStorage there.
  const file = vscode.env.remoteName === undefined ? "../../settings.json" : "../../../Machine/settings.json";
  const input = JSON.stringify(Object.fromEntries([DEFAULT, PROFILES].map((key) => [`terminal.integrated.${key}`, usersOwn(key)])));
  const said = await cli.run(["setup", "vscode", `--settings=${join(globalStorageUri.fsPath, file)}`, "--user-settings"], { input });
  void vscode.window.showInformationMessage(plain(said));
}

/** `persist setup vscode`, run on a server, cannot see which shell the user has chosen on their desktop. */
export async function offerChosenShell(context: vscode.ExtensionContext): Promise<void> {
  const chosen = String(usersOwn(DEFAULT));
  const args = settings().get<{ persist?: { args?: unknown } | null }>(PROFILES)?.persist?.args;
  const isIgnored = settings().get(DEFAULT) === "persist" && String(args) === "shell" && !process.env.SHELL?.endsWith(`/${chosen}`);
  if (!isIgnored || !["bash", "zsh", "fish", "pwsh"].includes(chosen) || context.globalState.get("offeredShell") === chosen) return;
  await context.globalState.update("offeredShell", chosen);
  const question = `You chose ${chosen} as your terminal's shell, but persist's tabs run your login shell.`;
  if (await vscode.window.showInformationMessage(question, `Use ${chosen}`)) await vscode.commands.executeCommand("persist.setup");
}

/**
 * On a busy machine VS Code gives up waiting for its list of profiles, and starts the login shell instead. A terminal for
 * which the user picked a profile is announced with its program, and those that were there before us all are.
 */
export function watchForPlainShells(): vscode.Disposable {
  vscode.window.terminals.forEach((terminal) => reporting(warnIfPlain(terminal)));
  return vscode.window.onDidOpenTerminal((terminal) => {
    if ((terminal.creationOptions as vscode.TerminalOptions).shellPath === undefined) reporting(warnIfPlain(terminal));
  });
}

async function warnIfPlain(terminal: vscode.Terminal): Promise<void> {
  const { name, hideFromUser } = terminal.creationOptions as vscode.TerminalOptions;
  if (name || hideFromUser || settings().get(DEFAULT) !== "persist") return;
  const [shell, window] = [identify((await terminal.processId) ?? 0), identify(process.pid)];
  if (!shell || !window || shell.started < window.started - OPENING || !isPlainShell(shell) || terminal.exitStatus) return;
  const warning = `This ${programName(shell) ?? ""} terminal is not a session, and will not survive a restart: VS Code started it without persist's profile.`;
  if (await vscode.window.showWarningMessage(plain(warning), "New Session Tab")) {
    vscode.window.createTerminal({ shellPath: cli.program(), shellArgs: profileArguments(), env: { PERSIST_WORKSPACE: "${workspaceFolder}" } }).show();
  }
}

/** Not those of a workspace's own profile, which could name any program. */
function profileArguments(): string[] {
  return settings().inspect<{ persist?: { args?: string[] } | null }>(PROFILES)?.globalValue?.persist?.args ?? ["shell"];
}
