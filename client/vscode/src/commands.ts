// The commands of the palette and the sidebar's menus.

import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import * as vscode from "vscode";
import { checked, create } from "./api";
import * as cli from "./cli";
import type { Health } from "./health";
import { plain, reporting } from "./messages";
import type { Projects } from "./project";
import { doing, folders, isLive, isOurs, type Sessions } from "./sessions";
import { summary } from "./sidebar";
import type { Tabs } from "./tabs";
import type { Session } from "./types";

export interface Parts {
  context: vscode.ExtensionContext;
  sessions: Sessions;
  tabs: Tabs;
  projects: Projects;
  health: Health;
}

/** A command gets its session from the sidebar, and none from the palette. */
type Command = (session?: Session) => Promise<unknown>;

export function registerCommands({ context, sessions, tabs, projects, health }: Parts): vscode.Disposable {
  const on =
    (act: (session: Session) => Promise<unknown>, offered: (session: Session) => boolean = () => true): Command =>
    async (given) => {
      const session = given ? (sessions.byId(given.id) ?? given) : await pickSession(sessions.all.filter(offered));
      if (session) await act(session);
    };
  const commands: Record<string, Command> = {
    new: async () => {
      const name = await askName("A name for the new session");
      if (name) await tabs.open(await create(name));
    },
    open: on((session) => tabs.open(session)),
    rename: on(async (session) => {
      const name = await askName(`A new name for ${session.name}`, session.name);
      if (name) await tell(session, "rename", checked(name));
    }),
    stop: on((session) => tell(session, "stop"), isLive),
    restart: on((session) => tell(session, "restart")),
    kill: on(async (session) => {
      const detail = `This ends ${isLive(session) ? doing(session) : "what it left running"}, and forgets the history.`;
      if (await confirm(`Kill ${session.name}?`, detail, "Kill")) await tell(session, "kill");
    }),
    enable: on((session) => tell(session, "enable"), (session) => !session.boot),
    disable: on((session) => tell(session, "disable"), (session) => session.boot),
    associate: on(
      async (session) => {
        const folder = await pickFolder();
        if (folder) await tell(session, "set", `--workspace=${folder.uri.fsPath}`);
      },
      (session) => session.host === undefined && !isOurs(session),
    ),
    dissociate: on((session) => tell(session, "set", "--workspace="), (session) => session.workspace !== ""),
    prune,
    up: async () => {
      const folder = await pickFolder();
      if (folder) await projects.start(folder);
    },
    logs: (session) => Promise.resolve().then(() => showLogs(session)),
    doctor: () => health.show(),
    settings: openSettings,
    setup: () => setUpProfile(context).then(() => health.check()),
    refresh: () => Promise.all([sessions.refresh(), health.check()]),
  };
  // A button in the view's title passes whichever row has the focus, and that may be a workspace.
  const sessionIn = (row?: object): Session | undefined => (row && "state" in row ? (row as Session) : undefined);
  return vscode.Disposable.from(
    ...Object.entries(commands).map(([name, command]) =>
      vscode.commands.registerCommand(`persist.${name}`, (row?: object) => reporting(command(sessionIn(row)))),
    ),
  );
}

function tell({ name, host }: Session, verb: string, ...args: string[]): Promise<string> {
  return cli.run([verb, name, ...args], { host });
}

async function pickSession(sessions: Session[]): Promise<Session | undefined> {
  const items = sessions
    .sort((a, b) => Number(isOurs(b)) - Number(isOurs(a)))
    .map((session) => ({ label: session.name, description: summary(session), detail: session.host, session }));
  const placeHolder = items.length > 0 ? "Which session?" : "There is no such session";
  return (await vscode.window.showQuickPick(items, { placeHolder, matchOnDescription: true }))?.session;
}

async function pickFolder(): Promise<vscode.WorkspaceFolder | undefined> {
  if (folders().length === 0) throw new Error("Open a folder first.");
  return folders().length === 1 ? vscode.workspace.workspaceFolders?.[0] : vscode.window.showWorkspaceFolderPick();
}

async function askName(prompt: string, value?: string): Promise<string | undefined> {
  return (await vscode.window.showInputBox({ prompt, value, placeHolder: "Letters, digits and _ - ." }))?.trim();
}

async function confirm(question: string, detail: string, button: string): Promise<boolean> {
  return (await vscode.window.showWarningMessage(question, { modal: true, detail }, button)) === button;
}

async function prune(): Promise<void> {
  const names = (await cli.json<Session[]>(["prune", "--dry-run"])).map(({ name }) => name);
  if (names.length === 0) {
    void vscode.window.showInformationMessage("There is nothing to prune.");
  } else if (await confirm("Forget these ended sessions and idle shells?", names.join(", "), "Prune")) {
    // By name, so that one that ended while the question stood is spared.
    for (const name of names) await cli.run(["prune", name]);
  }
}

function showLogs(session?: Session): void {
  const shellArgs = cli.onHost(session?.host, ["logs", ...(session ? [session.name] : []), "--follow"]);
  const name = `${session?.name ?? "persist"} logs`;
  const iconPath = new vscode.ThemeIcon("output");
  vscode.window.createTerminal({ name, shellPath: cli.program(), shellArgs, iconPath, isTransient: true }).show();
}

async function openSettings(): Promise<void> {
  const file = { label: "config.toml", description: "History, the detach key and other machines" };
  const extension = { label: "The extension's settings", description: "Tabs, notifications and project files" };
  const choice = await vscode.window.showQuickPick([file, extension]);
  if (choice === extension) {
    await vscode.commands.executeCommand("workbench.action.openSettings", "@ext:persist.persist");
  } else if (choice === file) {
    const path = (await cli.run(["config", "--path"])).trimEnd();
    await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    await writeFile(path, "", { flag: "a", mode: 0o600 }).catch(() => undefined);
    await vscode.window.showTextDocument(vscode.Uri.file(path));
  }
}

async function setUpProfile({ globalStorageUri }: vscode.ExtensionContext): Promise<void> {
  // This editor's own file, wherever its data is. Our storage is in User/globalStorage there.
  const file = vscode.env.remoteName === undefined ? "../../settings.json" : "../../../Machine/settings.json";
  const said = await cli.run(["setup", "vscode", `--settings=${join(globalStorageUri.fsPath, file)}`]);
  void vscode.window.showInformationMessage(plain(said));
}
