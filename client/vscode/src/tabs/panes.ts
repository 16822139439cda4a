// A tmux window that is open in a tab gets a native split for each pane that a program adds to it.

import * as vscode from "vscode";
import { colorOf } from "../looks";
import { reporting } from "../messages";
import { isLive, type Sessions } from "../sessions";
import type { Store } from "../store";
import { windowKey, type TmuxWindow } from "../tmux";
import type { Session } from "../types";
import type { Layout, OpenTab } from "./layout";

/** A program gives a pane its title and colour just after it has made it. */
const SETTLING_MS = 300;

export interface Means {
  /** Opens those that have no tab beside those that have. */
  open(panes: Session[]): Promise<void>;
  /** Gives the tab a new terminal, since no API changes the colour of one. */
  reopen(tab: OpenTab): Promise<void>;
  show(tab: OpenTab): Promise<void>;
}

export class Panes implements vscode.Disposable {
  /** The panes that have had a tab. One whose tab the user has killed stays away. */
  private shown: Set<string>;
  /** Each window's active pane, as last seen. */
  private active = new Map<string, string | undefined>();
  private shape?: string;
  private timer?: NodeJS.Timeout;
  private following = Promise.resolve();

  constructor(
    private readonly layout: Layout,
    private readonly sessions: Sessions,
    private readonly store: Store<string[]>,
    private readonly means: Means,
  ) {
    this.shown = new Set(store.read());
  }

  /** Call when the sessions or the tabs have changed. */
  update(): void {
    const shape = JSON.stringify(this.sessions.local.windows.flatMap(({ panes }) => panes.map((pane) => [pane.session_id, pane.colour])));
    if (shape === this.shape && this.timer !== undefined) return;
    this.shape = shape;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => {
      this.timer = undefined;
      const following = this.following.then(() => this.followAll());
      this.following = following.catch(() => undefined);
      reporting(following);
    }, SETTLING_MS);
  }

  dispose(): void {
    clearTimeout(this.timer);
  }

  private async followAll(): Promise<void> {
    const { windows, fault } = this.sessions.local;
    if (fault !== undefined) return;
    for (const window of windows) await this.follow(window);
    const panes = windows.flatMap((window) => window.panes.map(({ session_id }) => session_id));
    this.shown = new Set(panes.filter((id) => this.shown.has(id) || this.layout.tabs.some(({ session }) => session === id)));
    this.active = new Map(windows.map((window) => [windowKey(window), activeOf(window)]));
    this.store.write([...this.shown]);
  }

  private async follow(window: TmuxWindow): Promise<void> {
    const panes = this.sessions.panesOf(window);
    if (!panes.some(({ id }) => this.layout.showing(id))) return;
    const added = panes.filter((pane) => isLive(pane) && !this.shown.has(pane.id) && !this.layout.showing(pane.id));
    if (added.length > 0) await this.means.open(panes.filter((pane) => added.includes(pane) || this.layout.showing(pane.id)));
    for (const { id } of panes) {
      const [tab, session] = [this.layout.showing(id), this.sessions.byId(id)];
      if (tab && session?.pane && tab.color === undefined && tab.painted !== colorOf(session)) await this.means.reopen(tab);
    }
    // As in tmux, a user who is in the window goes to the pane that a program selects.
    const [active, before] = [activeOf(window), this.active.get(windowKey(window))];
    // The end of the active pane is no such selection: VS Code has chosen another tab, or by now the user has.
    const remains = window.panes.some(({ session_id }) => session_id === before);
    const hasMoved = remains ? before !== active : added.some(({ id }) => id === active);
    const here = this.layout.of(vscode.window.activeTerminal)?.session;
    const tab = this.layout.showing(active);
    if (tab && hasMoved && panes.some(({ id }) => id === here)) await this.means.show(tab);
  }
}

function activeOf({ panes }: TmuxWindow): string | undefined {
  return panes.find(({ active }) => active)?.session_id;
}
