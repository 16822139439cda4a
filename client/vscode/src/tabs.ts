// Which terminal tab shows which session, in this window and in the workspace's next one.

import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import * as cli from "./cli";
import { isLive, type Sessions } from "./sessions";
import type { Session } from "./types";

const MEMORY = "tabs";
/** VS Code gives no word when it has brought back its own tabs. */
const REVIVAL_MS = 1500;
/** A tab's process also ends when its server or machine does, and then so do we, within this time. */
const SHUTDOWN_MS = 5000;
/** A terminal that failed to start never gets a process. */
const LAUNCH_MS = 3000;

export class Tabs implements vscode.Disposable {
  /** The id of each tab's session. */
  private readonly shown = new Map<vscode.Terminal, string>();
  /** The sessions that have a tab in this workspace, in order, each with its tab's process. */
  private readonly remembered: Map<string, number | undefined>;
  /** Sessions whose tab the user killed, each with the client that has yet to leave it. */
  private readonly killed = new Map<string, number | undefined>();
  /** The sessions that had a tab when this window opened. */
  private readonly inherited: string[];
  /** The terminal that VS Code started while tabs were being reopened, until its session is known. */
  private spare?: vscode.Terminal;
  private readonly listeners: vscode.Disposable[];

  constructor(
    private readonly sessions: Sessions,
    private readonly memento: vscode.Memento,
  ) {
    this.remembered = new Map(memento.get<[string, number][]>(MEMORY, []));
    this.inherited = [...this.remembered.keys()];
    this.listeners = [
      sessions.onDidChange(() => {
        void this.match();
        this.pruneKilled();
      }),
      vscode.window.onDidOpenTerminal(() => void this.match()),
      vscode.window.onDidCloseTerminal((terminal) => void this.closed(terminal)),
    ];
  }

  /** Focuses the session's tab, opening one if it has none. */
  async open(session: Session): Promise<void> {
    await this.match();
    (this.tabOf(session) ?? this.create(session)).show();
  }

  /** Opens those that have no tab, all in one turn: VS Code splits only a terminal that it has yet to announce. */
  async openAll(sessions: Session[]): Promise<vscode.Terminal[]> {
    await this.match();
    const created = sessions.filter((session) => !this.tabOf(session)).map((session) => this.create(session));
    created.at(-1)?.show(true);
    return created;
  }

  /** Opens the tabs that the workspace had, and that VS Code has not brought back itself. */
  async reopen(): Promise<void> {
    if (this.inherited.length === 0) return;
    await sleep(REVIVAL_MS);
    await this.sessions.local.reload();
    void this.noteSpare(await this.restore(this.inherited));
    // Other machines may be slow to answer, so their tabs come second.
    const unknown = this.inherited.filter((id) => !this.sessions.byId(id));
    if (unknown.length === 0) return;
    await this.sessions.reachHosts();
    await this.restore(unknown);
    if ([...this.sessions.feeds.values()].every(({ fault }) => fault === undefined)) {
      unknown.filter((id) => !this.sessions.byId(id)).forEach((id) => this.forget(id));
    }
  }

  dispose(): void {
    vscode.Disposable.from(...this.listeners).dispose();
  }

  private restore(ids: string[]): Promise<vscode.Terminal[]> {
    const had = ids.filter((id) => this.remembered.has(id)).flatMap((id) => this.sessions.byId(id) ?? []);
    const left = had.filter((session) => session.clients === 0 && (isLive(session) || session.state === "interrupted"));
    return this.openAll(left.filter(({ tags }) => tags.tab !== "program"));
  }

  /** VS Code starts a terminal in an empty panel. If ours beat it to the old shells, it gets one that nobody wants. */
  private async noteSpare(reopened: vscode.Terminal[]): Promise<void> {
    if (reopened.length === 0) return;
    await Promise.all(reopened.map(processOf));
    this.spare = vscode.window.terminals.find((terminal) => !reopened.includes(terminal) && !isExtensions(terminal));
    await this.match();
  }

  private closeSpare(): void {
    const session = this.spare && this.sessions.byId(this.shown.get(this.spare));
    if (session === undefined) return;
    const isFresh = session.auto_named && session.active_command === null && session.last_command === null;
    if (isFresh && session.tags.tab !== "program" && !this.inherited.includes(session.id)) this.spare?.dispose();
    this.spare = undefined;
  }

  private tabOf(session: Session): vscode.Terminal | undefined {
    return [...this.shown].find(([, id]) => id === session.id)?.[0];
  }

  private create(session: Session): vscode.Terminal {
    const { host, name, id, tags } = session;
    // The supervisor has the last word, should VS Code be opening the same session at this moment.
    const here = ["shell", `--session=${id}`, ...(session.clients === 0 ? ["--if-detached"] : [])];
    const neighbour = this.neighbourOf(session);
    const terminal = vscode.window.createTerminal({
      // Without a name, a tab is called after what it runs.
      name: session.auto_named ? undefined : [host, session.label ?? name].filter(Boolean).join(": "),
      shellPath: cli.program(),
      shellArgs: host === undefined ? here : cli.onHost(host, ["attach", "--no-create", name]),
      env: { PERSIST_WORKSPACE: "${workspaceFolder}" },
      color: colorOf(session),
      iconPath: new vscode.ThemeIcon(tags.icon ?? "terminal"),
      location: neighbour && { parentTerminal: neighbour },
    });
    this.shown.set(terminal, id);
    return terminal;
  }

  /** The newest tab of the session's split group. */
  private neighbourOf({ tags, host }: Session): vscode.Terminal | undefined {
    const isMate = (other?: Session): boolean =>
      other !== undefined && other.host === host && other.tags.project === tags.project && other.tags.group === tags.group;
    const mates = [...this.shown].filter(([, id]) => isMate(this.sessions.byId(id)));
    return tags.group === undefined ? undefined : mates.at(-1)?.[0];
  }

  /** A reload leaves a tab nothing to know it by but its process. */
  private async match(): Promise<void> {
    const { terminals } = vscode.window;
    const pids = await Promise.all(terminals.map(processOf));
    terminals.forEach((terminal, index) => {
      const pid = pids[index];
      if (pid === undefined || terminal.exitStatus) return;
      const attached = this.sessions.local.sessions.find((session) => session.client_pids.includes(pid));
      const elsewhere = this.sessions.all.find(({ host, id }) => host !== undefined && this.remembered.get(id) === pid);
      const id = (attached ?? elsewhere)?.id ?? this.shown.get(terminal);
      if (id === undefined) return;
      if (attached && this.shown.get(terminal) !== id && isExtensions(terminal)) tellItIsExtensions(pid);
      this.shown.set(terminal, id);
      if (this.remembered.get(id) !== pid) {
        this.remembered.set(id, pid);
        this.save();
      }
    });
    this.closeSpare();
  }

  private async closed(terminal: vscode.Terminal): Promise<void> {
    const id = this.shown.get(terminal);
    const reason = terminal.exitStatus?.reason;
    this.shown.delete(terminal);
    if (id === undefined || reason === vscode.TerminalExitReason.Shutdown) return;
    if (reason === vscode.TerminalExitReason.User) {
      this.killed.set(id, this.remembered.get(id));
      this.pruneKilled();
    } else {
      await sleep(SHUTDOWN_MS);
    }
    const session = this.sessions.byId(id);
    const cutOff = reason !== vscode.TerminalExitReason.User && session?.state === "interrupted";
    if (!cutOff && !(session && this.tabOf(session))) this.forget(id);
  }

  /** `prune` takes only a shell that is idle. */
  private pruneKilled(): void {
    for (const [id, pid] of this.killed) {
      const session = this.sessions.byId(id);
      if (session?.client_pids.some((client) => client === pid)) continue;
      this.killed.delete(id);
      // One that nobody typed in may have gone by itself.
      if (session?.auto_named) cli.run(["prune", session.name], { host: session.host }).catch(() => undefined);
    }
  }

  private forget(id: string): void {
    this.remembered.delete(id);
    this.save();
  }

  private save(): void {
    void this.memento.update(MEMORY, [...this.remembered]);
  }
}

/** Whether another extension opened the terminal with the default profile. VS Code's own have every option, if only undefined. */
function isExtensions({ creationOptions }: vscode.Terminal): boolean {
  const options = creationOptions as vscode.TerminalOptions;
  const isEditors = ["name", "shellPath", "shellArgs", "cwd", "env", "hideFromUser"].every((key) => key in options);
  return isEditors ? options.hideFromUser === true : options.shellPath === undefined;
}

/** The tab's `persist shell` then gives back a shell that it has adopted. Other programs ignore this signal. */
function tellItIsExtensions(pid: number): void {
  try {
    process.kill(pid, "SIGURG");
  } catch {
    // The terminal has closed.
  }
}

function processOf(terminal: vscode.Terminal): Promise<number | undefined> {
  return Promise.race([terminal.processId, sleep(LAUNCH_MS, undefined)]);
}

/** A project file names a colour as a terminal does, such as "green", or by a theme's id. */
export function colorOf({ tags: { color } }: Session): vscode.ThemeColor | undefined {
  if (color === undefined) return undefined;
  const ansi = color.toLowerCase().replace("purple", "magenta").replace(/^./, (first) => first.toUpperCase());
  return new vscode.ThemeColor(color.includes(".") ? color : `terminal.ansi${ansi}`);
}
