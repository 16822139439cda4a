// Which tabs are split from which. VS Code does not say, but the panes of each split together fill the panel, and
// each pane's process is told its size.

import type { Terminal, TerminalOptions } from "vscode";
import { byTurn, type Layout, type OpenTab, type Tab } from "./layout";
import { terminalSize } from "./process";

/** What a pane loses to its margins and scroll bar. */
const MARGIN = { cols: 5, rows: 0.7 };
/** How far a split's size may be off: less than one pane of many. */
const TOLERANCE = 0.08;
/** The list of tabs appears with the second, and takes up to this much of the panel. */
const TAB_LIST = 0.4;
/** Panes are resized one by one, so sizes count only when they have been seen this often. */
const LOOKS = 3;
/** How long a new pane may wait for its neighbours to make room. */
const LOOKS_FOR_NEW = 10;

/** Areas, so that a panel at the side, whose panes are stacked, needs no rules of its own. */
type Areas = Map<Tab, number>;

export class Splits {
  private areas: Areas = new Map();
  private looks = 0;
  /** The areas, and the panel's, when the split in front last added up. */
  private accepted: Areas = new Map();
  private panel = 0;
  private isExpected = false;

  constructor(private readonly layout: Layout) {}

  /** A first guess at the tab that a new terminal was split from, since a split is given its neighbour's folder. */
  parentOf({ creationOptions }: Terminal, active: Terminal | undefined): Tab | undefined {
    const { cwd, name } = creationOptions as TerminalOptions;
    const parent = this.layout.of(active);
    return typeof cwd === "string" && !name && "shellArgs" in creationOptions && !parent?.editor ? parent : undefined;
  }

  /** Says that tabs have been joined. If all of them shrink, that could also be a resize of the window. */
  expectJoin(): void {
    this.isExpected = true;
    this.looks = 0;
  }

  /** Takes the layout to be right as it is. */
  reset(): void {
    this.areas = this.measure();
    this.looks = 0;
    this.accept();
  }

  look(): void {
    const now = this.measure();
    const isSame = now.size === this.areas.size && [...now].every(([tab, area]) => this.areas.get(tab) === area);
    const isStarting = this.front !== undefined && !now.has(this.front);
    this.areas = now;
    this.looks = isSame ? this.looks + 1 : 1;
    if (this.looks >= LOOKS && !isStarting) this.judge();
  }

  /** Only its split is sure to have its true size: a tab that has not been shown yet has that of some other. */
  private get front(): Tab | undefined {
    return this.layout.open.filter((tab) => !tab.editor && !isHidden(tab)).sort(byTurn).at(-1);
  }

  private judge(): void {
    const { front, layout } = this;
    const isNew = (tab: Tab): boolean => !this.accepted.has(tab);
    const hasChanged = (tab: Tab): boolean => this.areas.has(tab) && this.areas.get(tab) !== this.accepted.get(tab);
    if (front === undefined || !layout.tabs.some(hasChanged)) return;
    const own = layout.groupOf(front);
    if (this.panel > 0 && !this.fills(own)) {
      const others = layout.groups.filter((group) => group !== own);
      const shrunk = others.filter((group) => group.some(hasChanged) && !this.fills(group)).flatMap((group) => this.leavers(group));
      // A resize of the window changes every split.
      const isMove = this.isExpected || own.some(isNew) || others.some((group) => !group.some(hasChanged) && this.fills(group));
      const panes = [...shrunk, ...(isNew(front) ? this.leavers(own) : own)];
      if (isMove && this.fills(panes)) this.gather(panes, front);
      // The pane that it was split from has yet to shrink.
      else if (own.some(isNew) && this.looks < LOOKS_FOR_NEW) return;
    }
    this.accept();
  }

  /** The pane without which the others fill the panel, or else all. */
  private leavers(group: readonly Tab[]): Tab[] {
    const spare = group.toSorted(byTurn).findLast((tab) => this.fills(group.filter((other) => other !== tab)));
    return spare ? [spare] : [...group];
  }

  /** Makes one split of the panes. A tab is dragged to the one in front, while Join moves that one. */
  private gather(panes: Tab[], front: Tab): void {
    const { layout, accepted } = this;
    const isLeaving = (tab: Tab): boolean => layout.groupOf(tab).some((other) => this.areas.has(other) && !panes.includes(other));
    panes.filter(isLeaving).forEach((tab) => layout.place(tab));
    const host = (this.isExpected || !accepted.has(front) ? panes.find((tab) => accepted.has(tab)) : undefined) ?? front;
    for (const tab of panes.filter((pane) => !layout.groupOf(host).includes(pane))) {
      const group = layout.groupOf(host);
      layout.place(tab, this.isExpected ? group.at(-1) : group.toSorted(byTurn).at(-1));
    }
  }

  private accept(): void {
    const { front } = this;
    this.accepted = this.areas;
    this.panel = front ? this.total(this.layout.groupOf(front)) : 0;
    this.isExpected = false;
  }

  private total(tabs: readonly Tab[]): number {
    return tabs.reduce((sum, tab) => sum + (this.areas.get(tab) ?? 0), 0);
  }

  private fills(tabs: readonly Tab[]): boolean {
    const share = this.total(tabs) / this.panel;
    return share < 1 + TOLERANCE && share > 1 - (this.accepted.size === 1 ? TAB_LIST : TOLERANCE);
  }

  private measure(): Areas {
    const areaOf = (tab: OpenTab): [Tab, number][] => {
      const size = !tab.editor && !isHidden(tab) && tab.process && terminalSize(tab.process);
      return size ? [[tab, (size.cols + MARGIN.cols) * (size.rows + MARGIN.rows)]] : [];
    };
    return new Map(this.layout.open.flatMap(areaOf));
  }
}

export function isHidden({ terminal: { creationOptions } }: OpenTab): boolean {
  return "hideFromUser" in creationOptions && creationOptions.hideFromUser === true;
}
