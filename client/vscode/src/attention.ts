// Which sessions want the user, and why. The badge, the order of the rows and their icons all come from here.

import * as vscode from "vscode";
import type { Store } from "./store";
import type { Session } from "./types";

/** The most urgent is first. */
const NEEDS = ["waiting", "failed", "done"] as const;
export type Need = (typeof NEEDS)[number];

const REMEMBERED = 200;
const OUTCOMES: Partial<Record<string, Need>> = { done: "done", error: "failed" };

export class Attention implements vscode.Disposable {
  private readonly emitter = new vscode.EventEmitter<void>();
  readonly onDidChange = this.emitter.event;
  /** Sessions that have failed unwatched, until the user looks or they run again. */
  private readonly failed = new Set<string>();

  /** When the turn ended that the user last looked at, by session. Going to a tab that is open tells persist nothing. */
  private looked: Partial<Record<string, string>>;

  constructor(private readonly store: Store<Partial<Record<string, string>>>) {
    this.looked = store.read() ?? {};
  }

  /** An editor or a pager that only reads its terminal wants nobody. */
  needOf({ id, waiting, agent }: Session): Need | undefined {
    if (agent?.state === "blocked") return "waiting";
    const outcome = agent && !agent.seen && this.looked[id] !== agent.since ? OUTCOMES[agent.state] : undefined;
    if (this.failed.has(id)) return "failed";
    return outcome ?? (waiting?.reason === "attention" ? "waiting" : undefined);
  }

  /** Those that want the user come first, and otherwise the order stays. */
  sorted(sessions: Session[]): Session[] {
    const rank = (session: Session): number => [...NEEDS, undefined].indexOf(this.needOf(session));
    return sessions.toSorted((a, b) => rank(a) - rank(b));
  }

  hasFailed(id: string): boolean {
    return this.failed.has(id);
  }

  noteFailure(id: string): void {
    this.failed.add(id);
    this.emitter.fire();
  }

  settle(id: string): void {
    if (this.failed.delete(id)) this.emitter.fire();
  }

  /** The user has gone to the session's tab. */
  noteVisit({ id, agent }: Session): void {
    if (agent && OUTCOMES[agent.state]) {
      const others = Object.entries({ ...this.looked, ...this.store.read() }).filter(([other]) => other !== id);
      this.looked = { ...Object.fromEntries(others.slice(-REMEMBERED)), [id]: agent.since };
      this.store.write(this.looked);
    }
    this.failed.delete(id);
    this.emitter.fire();
  }

  dispose(): void {
    this.emitter.dispose();
  }
}
