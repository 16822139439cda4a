// Requests to the server, and the token that they carry.

const TOKEN = "persist.token";

/** Kept in storage, which is this origin's alone. A cookie would go to every other port of the host too. */
export const token = {
  get: (): string | null => localStorage.getItem(TOKEN),
  set: (value: string): void => localStorage.setItem(TOKEN, value),
  forget: (): void => localStorage.removeItem(TOKEN),
};

const NO_CONTENT = 204;
const TOO_LARGE = 413;

export class Refusal extends Error {
  /** The server's own answer, which a repeat would get too. A proxy's says only that something went wrong on the way. */
  readonly isFinal: boolean;
  readonly neverTyped: boolean;
  readonly status: number;

  constructor({ status, statusText }: Response, body: { error?: string; never_typed?: boolean }) {
    super(body.error ?? statusText);
    this.status = status;
    this.neverTyped = body.never_typed === true || status === TOO_LARGE;
    this.isFinal = this.neverTyped || body.error !== undefined;
  }
}

export function isBadToken(error: unknown): boolean {
  return error instanceof Refusal && [401, 429].includes(error.status);
}

/** A failed request, as a sentence. */
export function explain(error: unknown): string {
  const reason = error instanceof Refusal ? error.message : "the server cannot be reached";
  return `${reason.charAt(0).toUpperCase()}${reason.slice(1).replaceAll("`", "")}.`;
}

async function request(path: string, secret: string | null, body?: object, timeoutMs = 20_000): Promise<void> {
  const response = await fetch(`api/${path}`, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${encodeURIComponent(secret ?? "")}`, "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(Math.ceil(timeoutMs)),
  });
  // Chromium reads an answer that was cut before its status as 200, so for input only the server's own status will do.
  if (body ? response.status === NO_CONTENT : response.ok) return;
  throw new Refusal(response, (await response.json().catch(() => ({}))) as object);
}

/** Rejects unless the server takes the token. */
export function check(secret = token.get()): Promise<void> {
  return request("sessions", secret);
}

export interface Typing {
  text?: string;
  keys: string[];
}

/** The server types an id's input once. `withdraw` asks what became of it, and keeps it from being typed any more. */
export type Input = { id: string; epoch: string } & (Typing | { withdraw: boolean });

export function type(sessionId: string, input: Input, timeoutMs: number): Promise<void> {
  return request(`sessions/${sessionId}/input`, token.get(), input, timeoutMs);
}

export function openSocket(path: string): WebSocket {
  const url = new URL(`api/${path}`, location.href);
  url.protocol = url.protocol.replace("http", "ws");
  const socket = new WebSocket(url, ["persist", `token.${token.get()}`]);
  socket.binaryType = "arraybuffer";
  return socket;
}
