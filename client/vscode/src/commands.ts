// The commands of the palette and the sidebar's menus.

import * as vscode from "vscode";
import { checked, create } from "./api";
import type { Attention } from "./attention";
import * as cli from "./cli";
import type { Health } from "./health";
import { install } from "./install";
import { nameOf } from "./looks";
import { ask, reporting } from "./messages";
import { setUp } from "./profile";
import type { Projects } from "./project";
import type { Search } from "./search";
import { doing, folders, isAtWork, isLive, isOurs, type Sessions } from "./sessions";
import { summary } from "./sidebar";
import type { Tabs } from "./tabs/tabs";
import type { Session } from "./types";

const NAME = { prompt: "A name for the session", placeholder: "Letters, digits and _ - ." };

export interface Parts {
  context: vscode.ExtensionContext;
  sessions: Sessions;
  tabs: Tabs;
  projects: Projects;
  health: Health;
  attention: Attention;
  search: Search;
}

/** A command gets its session from the sidebar, and none from the palette. */
type Command = (session?: Session) => Promise<unknown>;

export function registerCommands({ context, sessions, tabs, projects, health, attention, search }: Parts): vscode.Disposable {
  const on =
    (act: (session: Session) => Promise<unknown>, offered: (session: Session) => boolean = () => true): Command =>
    async (given) => {
      const session = given ? (sessions.byId(given.id) ?? given) : await pickSession(sessions.all.filter(offered), attention);
      if (session) await act(session);
    };
  const commands: Record<string, Command> = {
    new: async () => {
      let session: Session | undefined;
      await ask({ ...NAME, title: "New Session" }, async (name) => (session = await create(name)));
      await sessions.local.reload();
      if (session) await tabs.open(session);
    },
    open: on((session) => tabs.open(session)),
    rename: on((session) =>
      ask({ ...NAME, title: `Rename ${nameOf(session)}`, value: session.name }, (name) => rename(session, name)),
    ),
    stop: on((session) => end(session, "Stop"), isLive),
    restart: on((session) => end(session, "Restart")),
    kill: on(async (session) => {
      const detail = `This ends ${isLive(session) ? doing(session) : "what it left running"}, and forgets the history.`;
      if (await confirm(`Kill ${nameOf(session)}?`, detail, "Kill")) await tell(session, "kill");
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
    search: () => Promise.resolve().then(() => search.ask()),
    settings: async () => vscode.commands.executeCommand("persist.settingsView.focus"),
    setup: () => setUp(context).then(() => health.check()),
    install: async () => {
      const isFirst = cli.locate() === undefined;
      await install(context);
      if (isFirst) await setUp(context);
      await Promise.all([sessions.refresh(), health.check()]);
    },
    refresh: () => Promise.all([sessions.refresh(), health.check()]),
  };
  // A button in the view's title passes whichever row has the focus, and that may be a workspace.
  const sessionIn = (row?: object): Session | undefined => (row && "state" in row ? (row as Session) : undefined);
  return vscode.Disposable.from(
    vscode.commands.registerCommand("persist.openWindow", (key: string) => reporting(tabs.openWindow(key))),
    ...Object.entries(commands).map(([name, command]) =>
      vscode.commands.registerCommand(`persist.${name}`, (row?: object) => reporting(command(sessionIn(row)))),
    ),
  );
}

function tell({ name, host }: Session, verb: string, ...args: string[]): Promise<string> {
  return cli.run([verb, name, ...args], { host });
}

async function pickSession(sessions: Session[], attention: Attention): Promise<Session | undefined> {
  const items = attention
    .sorted(sessions)
    .sort((a, b) => Number(isOurs(b)) - Number(isOurs(a)))
    .map((session) => ({ label: session.name, description: summary(session, attention.needOf(session)), detail: session.host, session }));
  const placeHolder = items.length > 0 ? "Which session?" : "There is no such session";
  return (await vscode.window.showQuickPick(items, { placeHolder, matchOnDescription: true }))?.session;
}

async function pickFolder(): Promise<vscode.WorkspaceFolder | undefined> {
  if (folders().length === 0) throw new Error("Open a folder first.");
  return folders().length === 1 ? vscode.workspace.workspaceFolders?.[0] : vscode.window.showWorkspaceFolderPick();
}

/** A label would hide the new name. */
async function rename(session: Session, name: string): Promise<void> {
  await tell(session, "rename", checked(name));
  if (session.label !== null) await tell({ ...session, name }, "set", "--label=");
}

async function end(session: Session, verb: "Stop" | "Restart"): Promise<void> {
  // The list hears of a command's start, but not of a job that it leaves in the background.
  const now = await cli.json<Session>(["status", session.name], { host: session.host });
  const detail = `This ends ${doing(now)}, and whatever it has not saved is lost.`;
  if (!isAtWork(now) || (await confirm(`${verb} ${nameOf(session)}?`, detail, verb))) await tell(session, verb.toLowerCase());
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
