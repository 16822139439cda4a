// Every machine's sessions, and what the rest of the extension asks about one.

import { realpathSync } from "node:fs";
import * as vscode from "vscode";
import * as cli from "./cli";
import { Feed, type Happening } from "./feed";
import type { Session } from "./types";

export class Sessions implements vscode.Disposable {
  private readonly emitter = new vscode.EventEmitter<Happening[]>();
  /** Fires with the events that led to the change. */
  readonly onDidChange = this.emitter.event;
  /** This machine's is under `undefined`. */
  readonly feeds = new Map<string | undefined, Feed>();
  readonly local = this.feed(undefined);

  get all(): Session[] {
    return [...this.feeds.values()].flatMap((feed) => feed.sessions);
  }

  byId(id: string | undefined): Session | undefined {
    return this.all.find((session) => session.id === id);
  }

  /** Looks for other machines too. They may be slow, so they are not waited for. */
  async refresh(): Promise<void> {
    this.feeds.forEach((feed) => feed.reconnect());
    void this.reachHosts();
    await this.local.reload();
  }

  async reachHosts(): Promise<void> {
    // Whatever makes this fail is reported for this machine.
    const { hosts } = await cli.json<{ hosts: string[] }>(["config"]).catch(() => ({ hosts: [] }));
    await Promise.all(hosts.map((host) => this.feed(host).reload()));
  }

  dispose(): void {
    this.feeds.forEach((feed) => feed.dispose());
    this.emitter.dispose();
  }

  private feed(host: string | undefined): Feed {
    const feed = this.feeds.get(host) ?? new Feed(host, (happenings) => this.emitter.fire(happenings));
    this.feeds.set(host, feed);
    return feed;
  }
}

export function isLive(session: Session): boolean {
  return session.state === "running" || session.state === "restarting";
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
