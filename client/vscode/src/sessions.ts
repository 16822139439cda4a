// Every machine's sessions, and what the rest of the extension asks about one.

import { realpathSync } from "node:fs";
import * as vscode from "vscode";
import * as cli from "./cli";
import { Feed, type Bookmark, type Happening } from "./feed";
import type { Store } from "./store";
import type { TmuxWindow } from "./tmux";
import type { Session } from "./types";

export class Sessions implements vscode.Disposable {
  private readonly emitter = new vscode.EventEmitter<Happening[]>();
  /** Fires with the events that led to the change. */
  readonly onDidChange = this.emitter.event;
  /** This machine's is under `undefined`. */
  readonly feeds = new Map<string | undefined, Feed>();
  readonly local: Feed;

  /** `heard` has the last event that any window has heard of, for each machine. */
  constructor(private readonly heard: Store<Record<string, number>>) {
    this.local = this.feed(undefined);
  }

  get all(): Session[] {
    return [...this.feeds.values()].flatMap((feed) => feed.sessions);
  }

  byId(id: string | undefined): Session | undefined {
    return this.all.find((session) => session.id === id);
  }

  panesOf({ panes }: TmuxWindow): Session[] {
    return panes.flatMap(({ session_id }) => this.byId(session_id) ?? []);
  }

  windowOf({ id }: Session): TmuxWindow | undefined {
    return this.local.windows.find(({ panes }) => panes.some(({ session_id }) => session_id === id));
  }

  /** Looks for other machines too. They may be slow, so they are not waited for. */
  async refresh(): Promise<void> {
    this.feeds.forEach((feed) => feed.reconnect());
    void this.reachHosts();
    await this.local.reload();
  }

  async reachHosts(): Promise<void> {
    // Whatever makes this fail is reported for this machine.
    const [{ hosts }, { hosts: joined }] = await Promise.all([
      cli.json<{ hosts: string[] }>(["config"]).catch(() => ({ hosts: [] })),
      cli.json<{ hosts: { name: string }[] }>(["remote", "status"]).catch(() => ({ hosts: [] })),
    ]);
    await Promise.all([...hosts, ...joined.map(({ name }) => name)].map((host) => this.feed(host).reload()));
  }

  dispose(): void {
    this.feeds.forEach((feed) => feed.dispose());
    this.emitter.dispose();
  }

  private feed(host: string | undefined): Feed {
    const feed = this.feeds.get(host) ?? new Feed(host, this.bookmark(host), (happenings) => this.emitter.fire(happenings));
    this.feeds.set(host, feed);
    return feed;
  }

  private bookmark(host = ""): Bookmark {
    return {
      read: () => this.heard.read()?.[host],
      write: (cursor) => this.heard.write({ ...this.heard.read(), [host]: cursor }),
    };
  }
}

export function isLive(session: Session): boolean {
  return session.state === "running" || session.state === "restarting";
}

/** A tab's shell in which nothing has run. */
export function isUnused({ auto_named, active_command, last_command }: Session): boolean {
  return auto_named && active_command === null && last_command === null;
}

/** An unused shell of the user's, for which a new one can stand in. */
export function isBlank(session: Session): boolean {
  return isUnused(session) && session.tags.tab !== "program" && session.host === undefined;
}

/** Whether ending it could lose work: it is anything but a shell at its prompt, with nothing in the background. */
export function isAtWork(session: Session): boolean {
  return isLive(session) && (!session.shell || session.busy || session.active_command !== null);
}

/** The window's folders as persist spells them, with links resolved. */
export function folders(): string[] {
  return (vscode.workspace.workspaceFolders ?? []).flatMap(({ uri }) => {
    try {
      return [realpathSync(uri.fsPath)];
    } catch {
      return [];
    }
  });
}

export function isOurs(session: Session): boolean {
  return session.host === undefined && folders().includes(session.workspace);
}

/** What its shell is running, or else what it is. */
export function doing({ active_command, shell, foreground, command }: Session): string {
  const line = command.length === 3 && command[1] === "-c" ? command[2] : undefined;
  return active_command?.line ?? (shell ? foreground : line) ?? command.join(" ");
}
