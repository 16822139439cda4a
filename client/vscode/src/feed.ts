// One machine's sessions, kept current by its event stream.

import type { ChildProcess } from "node:child_process";
import { createInterface } from "node:readline";
import * as cli from "./cli";
import { describe } from "./messages";
import { isMadeByTmux, listWindows, withPane, type TmuxWindow } from "./tmux";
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
  /** It happened while no window was there to hear of it. */
  missed: boolean;
}

/** The last event that any window has heard of. */
export interface Bookmark {
  read(): number | undefined;
  write(cursor: number): void;
}

export class Feed {
  sessions: Session[] = [];
  /** Only this machine's. */
  windows: TmuxWindow[] = [];
  /** Why the sessions are not known, if they are not. */
  fault?: string;
  private child?: ChildProcess;
  private retry?: NodeJS.Timeout;
  private retryMs = FIRST_RETRY_MS;
  private burst?: NodeJS.Timeout;
  private listing = Promise.resolve();
  private pending: Happening[] = [];
  private clients: Clients = new Map();
  private cursor?: number;
  private disposed = false;

  constructor(
    readonly host: string | undefined,
    private readonly bookmark: Bookmark,
    private readonly changed: (happenings: Happening[]) => void,
  ) {
    this.follow();
  }

  /** Lists the sessions, after any listing that is under way, so that an older answer never replaces a newer one. */
  reload(): Promise<void> {
    this.listing = this.listing.then(async () => {
      const [happenings, cursor] = [this.pending.splice(0), this.cursor];
      try {
        const sessions = await cli.json<Session[]>(["list"], { host: this.host });
        const windows = this.host === undefined && sessions.some(isMadeByTmux) ? await listWindows().catch(() => this.windows) : [];
        this.sessions = sessions.map((session) => withPane({ ...session, host: this.host }, windows));
        this.windows = windows;
        this.fault = undefined;
      } catch (error) {
        this.sessions = [];
        this.fault = describe(error);
      }
      const about = (event: SessionEvent): Session | undefined =>
        this.sessions.find(({ id, name }) => (event.session_id ? id === event.session_id : name === event.session));
      this.changed(happenings.map((happening) => ({ ...happening, session: about(happening.event) })));
      if (cursor !== undefined) this.bookmark.write(cursor);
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
      this.catchUp(event.cursor);
    } else {
      this.pending.push({ event, host: this.host, detached: isDetached(event, this.clients), missed: false });
    }
    this.cursor = event.cursor;
    this.burst ??= setTimeout(() => {
      this.burst = undefined;
      void this.reload();
    }, BURST_MS);
  }

  /** Reads the events that came before the snapshot at `now`, and that no window has heard of. */
  private catchUp(now: number): void {
    const since = this.bookmark.read() ?? now;
    if (since >= now) return;
    this.listing = this.listing.then(async () => {
      // All of them, since the earlier ones say who was attached.
      const lines = await cli.run(["events"], { host: this.host }).catch(() => "");
      const clients: Clients = new Map();
      const events = lines.split("\n").filter(Boolean).map((line) => JSON.parse(line) as SessionEvent);
      const all = events.map((event) => ({ event, host: this.host, detached: isDetached(event, clients), missed: true }));
      this.pending.unshift(...all.filter(({ event }) => event.cursor > since && event.cursor <= now));
    });
  }
}

/** How many terminals each session has, by its name. */
type Clients = Map<string | null, number>;

/** Whether the event's session had no terminal. It must be given each event in turn. */
function isDetached(event: SessionEvent, clients: Clients): boolean {
  const count = event.type === "started" ? 0 : (event.clients ?? clients.get(event.from ?? event.session) ?? 0);
  clients.set(event.session, count);
  if (event.type === "removed") clients.delete(event.session);
  return count === 0;
}
