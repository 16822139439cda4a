// Requests to the server, and the token that they carry.

const TOKEN = "persist.token";

/** Kept in storage, which is this origin's alone. A cookie would go to every other port of the host too. */
export const token = {
  get: (): string | null => localStorage.getItem(TOKEN),
  set: (value: string): void => localStorage.setItem(TOKEN, value),
  forget: (): void => localStorage.removeItem(TOKEN),
};

export class Refusal extends Error {
  constructor(
    readonly status: number,
    reason: string,
  ) {
    super(reason);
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

async function request(path: string, secret: string | null, body?: object): Promise<void> {
  const response = await fetch(`api/${path}`, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${encodeURIComponent(secret ?? "")}`, "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(20_000),
  });
  if (response.ok) return;
  const { error } = (await response.json().catch(() => ({}))) as { error?: string };
  throw new Refusal(response.status, error ?? response.statusText);
}

/** Rejects unless the server takes the token. */
export function check(secret = token.get()): Promise<void> {
  return request("sessions", secret);
}

export interface Typing {
  text?: string;
  keys?: string[];
}

export function type(sessionId: string, typing: Typing): Promise<void> {
  return request(`sessions/${sessionId}/input`, token.get(), typing);
}

export function openSocket(path: string): WebSocket {
  const url = new URL(`api/${path}`, location.href);
  url.protocol = url.protocol.replace("http", "ws");
  const socket = new WebSocket(url, ["persist", `token.${token.get()}`]);
  socket.binaryType = "arraybuffer";
  return socket;
}
