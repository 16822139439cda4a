// One machine's sessions, kept current by its event stream.

import type { ChildProcess } from "node:child_process";
import { createInterface } from "node:readline";
import * as cli from "./cli";
import { describe } from "./messages";
import type { Session, SessionEvent } from "./types";

/** Events come in bursts, and one listing answers them all. */
const BURST_MS = 100;
const FIRST_RETRY_MS = 1000;
const LAST_RETRY_MS = 60_000;

export interface Happening {
  event: SessionEvent;
  /** As it is after the event, if it still exists. */
  session?: Session;
  host?: string;
  /** No terminal was attached at the time. */
  detached: boolean;
}

export class Feed {
  sessions: Session[] = [];
  /** Why the sessions are not known, if they are not. */
  fault?: string;
  private child?: ChildProcess;
  private retry?: NodeJS.Timeout;
  private retryMs = FIRST_RETRY_MS;
  private burst?: NodeJS.Timeout;
  private listing = Promise.resolve();
  private pending: Happening[] = [];
  private clients = new Map<string | null, number>();
  private disposed = false;

  constructor(
    readonly host: string | undefined,
    private readonly changed: (happenings: Happening[]) => void,
  ) {
    this.follow();
  }

  /** Lists the sessions, after any listing that is under way, so that an older answer never replaces a newer one. */
  reload(): Promise<void> {
    this.listing = this.listing.then(async () => {
      const happenings = this.pending.splice(0);
      try {
        const sessions = await cli.json<Session[]>(["list"], { host: this.host });
        this.sessions = sessions.map((session) => ({ ...session, host: this.host }));
        this.fault = undefined;
      } catch (error) {
        this.sessions = [];
        this.fault = describe(error);
      }
      const named = (name: string | null): Session | undefined => this.sessions.find((s) => s.name === name);
      this.changed(happenings.map((happening) => ({ ...happening, session: named(happening.event.session) })));
    });
    return this.listing;
  }

  /** Tries at once, if it is waiting to try again. */
  reconnect(): void {
    if (this.retry === undefined) return;
    clearTimeout(this.retry);
    this.retry = undefined;
    this.follow();
  }

  dispose(): void {
    this.disposed = true;
    clearTimeout(this.retry);
    clearTimeout(this.burst);
    this.child?.kill();
  }

  private follow(): void {
    try {
      const child = (this.child = cli.start(["events", "--snapshot", "--follow"], { host: this.host }));
      let stderr = "";
      child.stderr.on("data", (bytes: Buffer) => (stderr = bytes.toString()));
      child.on("error", (error) => (stderr = error.message)).on("close", () => this.lose(cli.complaint(stderr)));
      createInterface(child.stdout).on("line", (line) => this.take(line));
    } catch (error) {
      setImmediate(() => this.lose(describe(error)));
    }
  }

  private lose(fault: string): void {
    if (this.disposed) return;
    this.sessions = [];
    this.fault = fault;
    this.retry = setTimeout(() => this.reconnect(), this.retryMs);
    this.retryMs = Math.min(2 * this.retryMs, LAST_RETRY_MS);
    this.changed([]);
  }

  private take(line: string): void {
    const event = JSON.parse(line) as SessionEvent & { sessions?: Session[] };
    if (event.sessions) {
      this.retryMs = FIRST_RETRY_MS;
      this.clients = new Map(event.sessions.map((session) => [session.name, session.clients]));
    } else {
      const clients = event.type === "started" ? 0 : (event.clients ?? this.clients.get(event.from ?? event.session));
      this.clients.set(event.session, clients ?? 0);
      if (event.type === "removed") this.clients.delete(event.session);
      this.pending.push({ event, host: this.host, detached: !clients });
    }
    this.burst ??= setTimeout(() => {
      this.burst = undefined;
      void this.reload();
    }, BURST_MS);
  }
}
