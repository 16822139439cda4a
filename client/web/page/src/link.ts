// A WebSocket that comes back by itself, after a restart of the server, a change of network or sleep.

import { check, isBadToken, openSocket } from "./api";

/** Why the server closed it for good. The server has the same codes, in socket.rs. */
export enum Goodbye {
  Ended = 4000,
  Detached = 4001,
  Revoked = 4401,
  ReadOnly = 4403,
  Gone = 4404,
}

/** The server says something every 15 seconds. */
const SILENCE_MS = 35_000;
const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 5000;

export interface Listener {
  opened?(): void;
  message(data: string | ArrayBuffer): void;
  /** It will be tried again. */
  lost(reason: string): void;
  closed(why: Goodbye): void;
}

export class Link {
  private socket?: WebSocket;
  private timer?: number;
  private retryMs = FIRST_RETRY_MS;

  constructor(
    private readonly path: string,
    private readonly listener: Listener,
  ) {
    this.connect();
  }

  /** Starts afresh, whatever state it is in. */
  connect(): void {
    this.close();
    const socket = (this.socket = openSocket(this.path));
    socket.onopen = () => this.listener.opened?.();
    socket.onmessage = ({ data }: MessageEvent<string | ArrayBuffer>) => {
      this.expectWord();
      if (data === "") return;
      this.retryMs = FIRST_RETRY_MS;
      this.listener.message(data);
    };
    socket.onclose = ({ code, reason }) => (code in Goodbye ? this.end(code) : void this.retry(reason));
    this.expectWord();
  }

  close(): void {
    clearTimeout(this.timer);
    if (this.socket) this.socket.onopen = this.socket.onmessage = this.socket.onclose = null;
    this.socket?.close();
    this.socket = this.timer = undefined;
  }

  /** Nothing is kept for later: keys that arrive late could answer another question. */
  send(data: string | Uint8Array): void {
    if (this.socket?.readyState === WebSocket.OPEN) this.socket.send(data);
  }

  private expectWord(): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => void this.retry(""), SILENCE_MS);
  }

  private end(why: Goodbye): void {
    this.close();
    this.listener.closed(why);
  }

  private async retry(reason: string): Promise<void> {
    this.close();
    this.listener.lost(reason);
    const timer = (this.timer = setTimeout(() => this.connect(), this.retryMs));
    this.retryMs = Math.min(this.retryMs * 2, LAST_RETRY_MS);
    // A browser does not tell a page why its WebSocket was refused, but a plain request does.
    const refused = await check().then(() => false, isBadToken);
    if (refused && this.timer === timer) this.end(Goodbye.Revoked);
  }
}
