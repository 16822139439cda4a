// Which terminal shows which session. It keeps the layout true to the window, and the window true to the sessions.

import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import * as cli from "../cli";
import { reporting } from "../messages";
import { isBlank, isLive, type Sessions } from "../sessions";
import type { Store } from "../store";
import { isMadeByTmux, windowKey } from "../tmux";
import type { Session } from "../types";
import { BuiltIns, activate } from "./built-ins";
import { noteMove, notePlaces } from "./editor-area";
import { Focus } from "./focus";
import { Launcher, type Around } from "./launch";
import { Layout, isOpen, type OpenTab, type Saved, type Tab } from "./layout";
import { Panes } from "./panes";
import { askForTitle, identify, isSame, tellItIsExtensions } from "./process";
import { Restorer, isExtensions } from "./restore";
import { Splits, isHidden } from "./splits";
import { Titles, label } from "./titles";

/** How often the window is looked at, for all that VS Code has no event for. */
const LOOK_MS = 200;
/** A tab's process also ends when its server or machine does, and then so do we, within this time. */
const SHUTDOWN_MS = 5000;

export class Tabs implements vscode.Disposable {
  private readonly layout: Layout;
  private readonly splits: Splits;
  private readonly titles: Titles;
  private readonly restorer: Restorer;
  private readonly panes: Panes;
  private readonly launcher = new Launcher();
  private launches = Promise.resolve();
  /** While this is above zero the window is not as the user left it, and nothing is learnt from it. */
  private upheavals = 1;
  private hasRestored = false;
  /** Sessions whose tab the user killed, each with the client that has yet to leave it. */
  private readonly killed = new Map<string, number | undefined>();
  private readonly visits = new vscode.EventEmitter<Session>();
  /** Fires with a session that the user has gone to. */
  readonly onDidVisit = this.visits.event;
  private readonly listeners: vscode.Disposable[];

  constructor(
    private readonly sessions: Sessions,
    store: Store<Saved[][]>,
    shownPanes: Store<string[]>,
  ) {
    const layout = (this.layout = new Layout(store));
    const builtIns = new BuiltIns({
      recoloured: (terminal, color) => this.with(terminal, (tab) => (tab.color = color)),
      gaveIcon: (terminal, icon) => this.with(terminal, (tab) => (tab.icon = icon)),
      renaming: (terminal) => this.with(terminal, (tab) => this.titles.expectRename(tab)),
      cleared: (terminal) => this.with(terminal, (tab) => this.clear(tab)),
      unsplit: (terminal) => this.with(terminal, (tab) => layout.groupOf(tab).length > 1 && layout.place(tab)),
      joined: () => this.splits.expectJoin(),
    });
    this.splits = new Splits(layout);
    const focus = new Focus(layout);
    const unasked: Around = (act) => focus.borrow(act);
    this.titles = new Titles((tab, title) => this.inTurnFor(tab, (terminal) => unasked(() => builtIns.rename(terminal, title))));
    this.panes = new Panes(layout, sessions, shownPanes, {
      open: async (panes) => this.launch(await this.place([panes]), unasked),
      reopen: (tab) => this.inTurnFor(tab, (old) => this.reopen(tab, old, unasked)),
      show: (tab) => this.inTurnFor(tab, async (terminal) => (focus.isInFile ? undefined : activate(terminal))),
    });
    this.restorer = new Restorer(layout, sessions, { launch: (tabs) => this.launch(tabs), match: () => this.match() });
    vscode.window.terminals.forEach((terminal) => this.opened(terminal));
    const timer = setInterval(() => this.look(), LOOK_MS);
    this.listeners = [
      vscode.Disposable.from(builtIns, focus, this.panes, this.visits),
      new vscode.Disposable(() => clearInterval(timer)),
      sessions.onDidChange(() => {
        void this.match();
        this.pruneKilled();
      }),
      vscode.window.onDidOpenTerminal((terminal) => this.opened(terminal)),
      vscode.window.onDidCloseTerminal((terminal) => void this.closed(terminal)),
      vscode.window.onDidChangeActiveTerminal((terminal) => this.with(terminal, (tab) => this.visited(tab))),
      vscode.window.tabGroups.onDidChangeTabs(({ opened, closed }) => {
        if (![...opened, ...closed].some(({ input }) => input instanceof vscode.TabInputTerminal)) return;
        // The news of the terminal itself may be the next to come.
        setTimeout(() => this.hasRestored && noteMove(layout), LOOK_MS / 4);
      }),
    ];
  }

  /** The sessions that have a tab in this workspace, open or yet to come back. */
  has(id: string): boolean {
    return this.layout.tabs.some(({ session }) => session === id);
  }

  /** Focuses the session's tab, opening one if it has none. A pane brings its window, unless some of that is open. */
  async open(session: Session): Promise<void> {
    const window = this.sessions.windowOf(session);
    const panes = window ? this.sessions.panesOf(window) : [session];
    const isOpenAlready = panes.some((pane) => this.tabOf(pane));
    await this.openGroups([panes.filter((pane) => !isOpenAlready || pane.id === session.id || this.tabOf(pane))]);
    this.tabOf(session)?.terminal.show();
    this.visits.fire(this.sessions.byId(session.id) ?? session);
  }

  /** Opens all the panes of a tmux window, and focuses the active one. */
  async openWindow(key: string): Promise<void> {
    const window = this.sessions.local.windows.find((other) => windowKey(other) === key);
    if (window === undefined) return;
    await this.openGroups([this.sessions.panesOf(window)]);
    this.layout.showing(window.panes.find(({ active }) => active)?.session_id)?.terminal.show();
  }

  /** Opens those that have no tab. The sessions of each group are panes side by side. */
  async openGroups(groups: Session[][]): Promise<void> {
    const added = await this.place(groups);
    await this.launch(added);
    added.findLast(isOpen)?.terminal.show(true);
  }

  /** Call once, when terminals may be opened. */
  async resume(reopen: boolean): Promise<void> {
    try {
      if (reopen) await this.restorer.restore();
      else this.restorer.forgetLost();
    } finally {
      this.hasRestored = true;
      this.upheavals -= 1;
      this.splits.reset();
      await this.match();
    }
  }

  dispose(): void {
    vscode.Disposable.from(...this.listeners).dispose();
  }

  private with(terminal: vscode.Terminal | undefined, act: (tab: OpenTab) => unknown): void {
    const tab = this.layout.of(terminal);
    if (tab) act(tab);
  }

  private tabOf({ id }: Session): OpenTab | undefined {
    return this.layout.showing(id);
  }

  /** Gives each session that has no tab one in the layout, after that of the session before it. Returns those. */
  private async place(groups: Session[][]): Promise<Tab[]> {
    await this.launches;
    await this.match();
    const added: Tab[] = [];
    for (const group of groups) {
      const open = group.flatMap((session) => this.tabOf(session) ?? []);
      let neighbour: Tab | undefined = open.findLast(({ editor }) => !editor);
      // A group that is all in the editor area grows there.
      let column = neighbour ? undefined : open.flatMap(({ editor }) => editor?.column ?? []).sort().at(-1);
      for (const { id } of group) {
        // It keeps the looks that it had, if it is one that is yet to come back.
        const tab = this.layout.showing(id) ?? this.layout.tabs.find(({ session }) => session === id) ?? { session: id };
        if (!isOpen(tab)) {
          // eslint-disable-next-line @typescript-eslint/no-unsafe-enum-assignment -- Columns are numbered from the left.
          if (column !== undefined) tab.editor = { column: ++column, index: 0 };
          this.layout.place(tab, tab.editor ? undefined : neighbour);
          added.push(tab);
        }
        if (!tab.editor) neighbour = tab;
      }
    }
    return added;
  }

  /** One at a time, since VS Code splits or renames whichever terminal is active. */
  private inTurn(act: () => Promise<void>): Promise<void> {
    const acting = this.launches.then(async () => {
      this.upheavals += 1;
      try {
        await act();
      } finally {
        this.upheavals -= 1;
      }
    });
    this.launches = acting.catch(() => undefined);
    return acting;
  }

  /** The tab may have closed by its turn. */
  private inTurnFor(tab: Tab, act: (terminal: vscode.Terminal) => Promise<void>): Promise<void> {
    return this.inTurn(async () => tab.terminal && act(tab.terminal));
  }

  private launch(tabs: Tab[], around?: Around): Promise<void> {
    return this.inTurn(async () => {
      if (tabs.length === 0) return;
      for (const tab of tabs.filter((tab) => !isOpen(tab))) {
        const group = this.layout.groupOf(tab);
        const neighbour = group.slice(0, group.indexOf(tab)).findLast(isOpen) ?? group.find(isOpen);
        await this.launcher.launch(tab, this.sessions.byId(tab.session), neighbour?.terminal, around);
      }
      await this.match();
      this.splits.reset();
    });
  }

  /** The new terminal is split from the old one, and so gets its place. */
  private async reopen(tab: Tab, old: vscode.Terminal, around: Around): Promise<void> {
    await this.launcher.launch(tab, this.sessions.byId(tab.session), old, (act) =>
      around(async () => {
        await act();
        if (tab.terminal !== old) old.dispose();
      }),
    );
    await this.match();
    this.splits.reset();
  }

  private opened(terminal: vscode.Terminal): void {
    if (!this.layout.of(terminal) && !this.launcher.claim(terminal)) {
      const tab = { terminal };
      const isSplittable = this.hasRestored && !isHidden(tab);
      this.layout.place(tab, isSplittable ? this.splits.parentOf(terminal, vscode.window.activeTerminal) : undefined);
    }
    void terminal.processId.then(() => this.match());
  }

  private visited(tab: Tab): void {
    const session = this.sessions.byId(tab.session);
    if (session !== undefined && this.upheavals === 0) this.visits.fire(session);
  }

  private look(): void {
    if (this.upheavals > 0) return;
    this.with(vscode.window.activeTerminal, (tab) => this.layout.activate(tab));
    notePlaces(this.layout);
    if (vscode.window.state.focused) this.splits.look();
    for (const tab of this.layout.open) {
      const session = this.sessions.byId(tab.session);
      if (session) this.titles.look(tab, session);
    }
    this.layout.save();
  }

  /** A reload leaves a tab nothing to know it by but its process, and a relaunch gives it another. */
  private async match(): Promise<void> {
    const pidOf = ({ terminal }: OpenTab): Promise<number | undefined> => Promise.race([terminal.processId, sleep(0, undefined)]);
    const found = await Promise.all(this.layout.open.map(async (tab) => ({ tab, pid: await pidOf(tab) })));
    for (const { tab, pid } of found) {
      if (pid === undefined || this.layout.of(tab.terminal) !== tab) continue;
      tab.process = identify(pid) ?? tab.process;
      const saved = this.layout.tabs.find((other) => !isOpen(other) && isSame(other.process, tab.process));
      if (saved === undefined) continue;
      this.layout.merge(saved, tab);
      if (saved.title === undefined && saved.process) askForTitle(saved.process);
    }
    this.layout.open.forEach((tab) => this.follow(tab));
    this.restorer.closeStandIns();
    if (this.hasRestored) this.panes.update();
  }

  private follow(tab: OpenTab): void {
    const { process, terminal } = tab;
    const attached = process && this.sessions.local.sessions.find(({ client_pids }) => client_pids.includes(process.pid));
    if (attached && attached.id !== tab.session) {
      if (isExtensions(terminal)) tellItIsExtensions(process);
      // A shell that stands in for a blank one takes its name.
      if (tab.blank && tab.title !== undefined) label(attached, tab.title);
      tab.session = attached.id;
    }
    const session = this.sessions.byId(tab.session);
    if (session === undefined || !this.hasRestored || this.restorer.isStandIn(tab)) return;
    this.layout.tabs.filter((other) => other.session === session.id && !isOpen(other)).forEach((other) => this.layout.remove(other));
    tab.blank = isBlank(session) ? { command: session.command, cwd: session.cwd } : undefined;
    // A pane that has left its window loses its title just before its tab closes.
    if (session.pane || isLive(session) || !isMadeByTmux(session)) this.titles.follow(tab, session);
  }

  private clear(tab: Tab): void {
    const session = this.sessions.byId(tab.session);
    if (session && isLive(session)) reporting(cli.run(["clear", session.name, "--screen"], { host: session.host }));
  }

  private async closed(terminal: vscode.Terminal): Promise<void> {
    const tab: Tab | undefined = this.layout.of(terminal);
    if (tab === undefined) return;
    tab.terminal = undefined;
    const reason = terminal.exitStatus?.reason;
    if (reason === vscode.TerminalExitReason.Shutdown) {
      this.upheavals += 1;
      return;
    }
    if (reason === vscode.TerminalExitReason.User && tab.session !== undefined) {
      this.killed.set(tab.session, tab.process?.pid);
      this.pruneKilled();
    } else if (tab.session !== undefined && reason !== vscode.TerminalExitReason.Extension) {
      this.upheavals += 1;
      await sleep(SHUTDOWN_MS);
      this.upheavals -= 1;
      if (isOpen(tab) || this.sessions.byId(tab.session)?.state === "interrupted") return;
    }
    this.layout.remove(tab);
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
}
