// Bringing back the tabs that a workspace had, and that VS Code has not brought back itself.

import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import { isLive, isUnused, type Sessions } from "../sessions";
import { activate } from "./built-ins";
import { terminalEditors } from "./editor-area";
import { launched } from "./launch";
import { byTurn, isOpen, type Layout, type OpenTab, type Tab } from "./layout";
import { isPlainShell, isRunning, terminalSize } from "./process";
import { isHidden } from "./splits";

/** VS Code gives no word when it has brought back its own tabs. */
const REVIVAL_MS = 1500;
/** A tab that still runs, and is not back in this time, is in another window. */
const RECONNECTION_MS = 15_000;
const POLL_MS = 100;

export interface Means {
  /** Opens a terminal for each, in order. */
  launch(tabs: Tab[]): Promise<void>;
  /** Finds out which session each terminal shows. */
  match(): Promise<void>;
}

export class Restorer {
  private readonly inherited: Tab[];
  /**
   * Terminals that VS Code started by itself: one in an empty panel, and one for each terminal that the editor area
   * had. They have no name, colour or place, and take any shell, so ours replace them.
   */
  private readonly standIns = new Set<Tab>();

  constructor(
    private readonly layout: Layout,
    private readonly sessions: Sessions,
    private readonly means: Means,
  ) {
    this.inherited = layout.tabs;
  }

  async restore(): Promise<void> {
    if (this.inherited.length === 0) return;
    const wasEditing = vscode.window.activeTextEditor !== undefined;
    await (this.lost().length > 0 ? sleep(REVIVAL_MS) : this.awaitReconnection());
    // An editor's terminal looks for its old process by a number that one of ours could otherwise have by then.
    await Promise.all(this.started().map(({ terminal }) => launched(terminal)));
    await this.sessions.local.reload();
    await this.means.match();
    const wereRevived = this.started().length > terminalEditors().length + 1;
    if (wereRevived) this.acceptRevived();
    const kept = wereRevived ? this.started() : [];
    const editors = vscode.window.tabGroups.all.map(({ viewColumn, tabs }) => ({ viewColumn, index: tabs.findIndex((tab) => tab.isActive) }));

    // Other machines may be slow to answer, and must not keep this one's tabs waiting for long.
    const hosts = this.sessions.reachHosts();
    if (this.lost().some((tab) => !tab.blank && !this.sessions.byId(tab.session))) await Promise.race([hosts, sleep(REVIVAL_MS)]);
    const tabs = this.lost().filter((tab) => this.shouldReturn(tab));
    await this.means.launch(tabs);
    if (tabs.length > 0) {
      this.started().filter((tab) => !kept.includes(tab)).forEach((tab) => this.standIns.add(tab));
      await this.means.match();
      await this.arrangeEditors(tabs, editors);
    }
    // A reload forgets which pane of a split was active.
    if (tabs.length > 0 || this.isShowingAnother()) await this.showActive(wasEditing);
    void hosts.then(() => this.restoreRest());
  }

  /** Those that the settings say not to bring back. */
  forgetLost(): void {
    this.lost().forEach((tab) => this.layout.remove(tab));
  }

  isStandIn(tab: Tab): boolean {
    return this.standIns.has(tab);
  }

  /** Closes each stand-in whose session is known by now, unless the user would lose something with it. */
  closeStandIns(): void {
    for (const tab of [...this.standIns].filter(isOpen)) {
      const session = this.sessions.byId(tab.session);
      const isPlain = tab.process !== undefined && isPlainShell(tab.process);
      if (session === undefined && !isPlain) continue;
      this.standIns.delete(tab);
      const isDouble = session && this.layout.open.some((other) => other !== tab && other.session === session.id);
      // One that is hidden behind ours when it starts is tagged as a program's, so the tag does not count.
      if (isDouble || (session ? isUnused(session) : !tab.terminal.state.isInteractedWith)) {
        this.layout.remove(tab);
        tab.terminal.dispose();
      }
    }
  }

  /** A tab whose process still runs is on its way back, or is in another window. */
  private lost(): Tab[] {
    return this.layout.tabs.filter((tab) => this.inherited.includes(tab) && !isOpen(tab) && !isRunning(tab.process));
  }

  private async awaitReconnection(): Promise<void> {
    const deadline = Date.now() + RECONNECTION_MS;
    while (!this.inherited.every(isOpen) && Date.now() < deadline) await sleep(POLL_MS).then(() => this.means.match());
  }

  /** False if the panel is hidden, which is when its terminals have the size that VS Code begins with. */
  private isShowingAnother(): boolean {
    const active = this.layout.of(vscode.window.activeTerminal);
    const size = active?.process && terminalSize(active.process);
    const isPanelHidden = size === undefined || (size.cols === 80 && size.rows === 30);
    const wanted = this.latest(this.layout.tabs.filter(({ editor }) => !editor));
    return !isPanelHidden && this.inherited.some((tab) => tab === active) && !wanted.some((tab) => tab === active);
  }

  /** The one of them that was active last, if any is back. */
  private latest(tabs: readonly Tab[]): OpenTab[] {
    return tabs.filter(isOpen).filter((tab) => this.inherited.includes(tab)).sort(byTurn).slice(-1);
  }

  private started(): OpenTab[] {
    const isOrdinary = (tab: OpenTab): boolean => !isHidden(tab) && !isExtensions(tab.terminal) && !tab.terminal.creationOptions.name;
    return this.layout.open.filter((tab) => !this.inherited.includes(tab) && isOrdinary(tab));
  }

  /** A desktop editor that was quit revives its own tabs, exactly. */
  private acceptRevived(): void {
    for (const found of this.started()) {
      const saved = this.lost().find(({ session }) => session === found.session);
      if (saved) this.layout.merge(saved, found);
    }
    this.lost().filter(({ blank }) => blank).forEach((tab) => this.layout.remove(tab));
  }

  /** A job that has ended keeps its tab, as it does while the window is open. */
  private shouldReturn(tab: Tab): boolean {
    const session = this.sessions.byId(tab.session);
    if (session === undefined) return tab.blank !== undefined && this.sessions.local.fault === undefined;
    return session.tags.tab !== "program" && (isLive(session) || session.state === "interrupted" || !session.shell);
  }

  private async restoreRest(): Promise<void> {
    await this.means.launch(this.lost().filter((tab) => !tab.blank && this.sessions.byId(tab.session)?.host && this.shouldReturn(tab)));
    if ([...this.sessions.feeds.values()].every(({ fault }) => fault === undefined)) this.forgetLost();
  }

  /** Puts each terminal back among the editors of its group, and shows the editor that the group showed. */
  private async arrangeEditors(tabs: Tab[], shown: { viewColumn: vscode.ViewColumn; index: number }[]): Promise<void> {
    const placed = tabs.filter(isOpen).flatMap(({ terminal, editor }) => (editor ? [{ terminal, ...editor }] : []));
    for (const { terminal, index } of placed.sort((a, b) => a.index - b.index)) {
      terminal.show();
      await activate(terminal);
      await vscode.commands.executeCommand("moveActiveEditor", { to: "position", by: "tab", value: index + 1 });
    }
    for (const { viewColumn, index } of shown) {
      const member = placed.find(({ column }) => column === viewColumn);
      if (member === undefined || index < 0) continue;
      await activate(member.terminal);
      await vscode.commands.executeCommand("workbench.action.openEditorAtIndex", index);
    }
  }

  /** The panel shows the tab that it showed, each split its pane, and the focus goes back to where it was. */
  private async showActive(wasEditing: boolean): Promise<void> {
    const panes = this.layout.groups.filter((group) => group.length > 1).flatMap((group) => this.latest(group));
    const shown = this.latest(this.layout.tabs.filter(({ editor }) => !editor));
    for (const { terminal } of [...panes, ...shown]) {
      terminal.show(wasEditing);
    }
    const isInEditorArea = this.latest(this.layout.tabs).some(({ editor }) => editor);
    // Showing the panel takes a while, and then takes the focus.
    await vscode.commands.executeCommand("workbench.action.terminal.focus").then(undefined, () => undefined);
    if (wasEditing || isInEditorArea) await vscode.commands.executeCommand("workbench.action.focusActiveEditorGroup");
  }
}

/** Whether another extension opened the terminal with the default profile. VS Code's own have every option, if only undefined. */
export function isExtensions({ creationOptions }: vscode.Terminal): boolean {
  const options = creationOptions as vscode.TerminalOptions;
  const isEditors = ["name", "shellPath", "shellArgs", "cwd", "env", "hideFromUser"].every((key) => key in options);
  return isEditors ? options.hideFromUser === true : options.shellPath === undefined;
}
