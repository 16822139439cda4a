// The order, splits and looks of a workspace's tabs: those that are open, and those that are yet to come back.

import type { Terminal, ViewColumn } from "vscode";
import type { Store } from "../store";

/** What is remembered of a tab. */
export interface Saved {
  /** The id of its session, once that is known. */
  session?: string;
  /** Its process, which a reload keeps. */
  process?: ProcessId;
  /** The name that it took from its session. Without one it is called after what it runs. */
  title?: string;
  /** Ids that the user chose, in place of the project file's. An empty colour is none. */
  color?: string;
  icon?: string;
  /** The colour that its terminal was opened with. */
  painted?: string;
  /** Its place in the editor area. Without one it is in the panel. */
  editor?: { column: ViewColumn; index: number };
  /** Higher for a tab that was active more recently. */
  turn?: number;
  /** Set for a shell in which nothing has run. Such a shell goes with its tab, so a new one stands in for it. */
  blank?: { command: string[]; cwd: string };
}

export interface ProcessId {
  pid: number;
  started: number;
}

export interface Tab extends Saved {
  terminal?: Terminal;
}

export type OpenTab = Tab & { terminal: Terminal };

export function isOpen(tab: Tab): tab is OpenTab {
  return tab.terminal !== undefined;
}

export function byTurn(a: Tab, b: Tab): number {
  return (a.turn ?? 0) - (b.turn ?? 0);
}

export class Layout {
  /** Each has the panes of one split, or a single tab. */
  private splits: Tab[][];

  constructor(private readonly store: Store<Saved[][]>) {
    const saved = store.read();
    this.splits = Array.isArray(saved) && saved.every(Array.isArray) ? saved : [];
  }

  get groups(): readonly (readonly Tab[])[] {
    return this.splits;
  }

  get tabs(): Tab[] {
    return this.splits.flat();
  }

  get open(): OpenTab[] {
    return this.tabs.filter(isOpen);
  }

  of(terminal: Terminal | undefined): OpenTab | undefined {
    return this.open.find((tab) => tab.terminal === terminal);
  }

  /** The open tab of the session with this id. */
  showing(id: string | undefined): OpenTab | undefined {
    return this.open.find(({ session }) => id !== undefined && session === id);
  }

  groupOf(tab: Tab): readonly Tab[] {
    return this.splits.find((group) => group.includes(tab)) ?? [];
  }

  /** Puts the tab in the pane after `neighbour`, or else by itself at the end. */
  place(tab: Tab, neighbour?: Tab): void {
    this.remove(tab);
    const group = neighbour && this.splits.find((panes) => panes.includes(neighbour));
    if (group) group.splice(group.indexOf(neighbour) + 1, 0, tab);
    else this.splits.push([tab]);
  }

  remove(tab: Tab): void {
    this.splits = this.splits.map((group) => group.filter((pane) => pane !== tab)).filter((group) => group.length > 0);
  }

  /** Gives a remembered tab the terminal that has turned out to be its own. */
  merge(saved: Tab, found: Tab): void {
    Object.assign(saved, { terminal: found.terminal, process: found.process });
    this.remove(found);
  }

  activate(tab: Tab): void {
    const latest = Math.max(0, ...this.tabs.map((other) => (other === tab ? 0 : (other.turn ?? 0))));
    if ((tab.turn ?? 0) <= latest) tab.turn = latest + 1;
  }

  save(): void {
    const saved = (group: Tab[]): Saved[] => group.filter(({ session }) => session).map((tab) => ({ ...tab, terminal: undefined }));
    this.store.write(this.splits.map(saved).filter((group) => group.length > 0));
  }
}
