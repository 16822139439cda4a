// Requests to the server, and the token that they carry.

import type { Session } from "./session";

const TOKEN = "persist.token";

/** Kept in storage, which is this origin's alone. A cookie would go to every other port of the host too. */
export const token = {
  get: (): string | null => localStorage.getItem(TOKEN),
  set: (value: string): void => localStorage.setItem(TOKEN, value),
  forget: (): void => localStorage.removeItem(TOKEN),
};

const NO_CONTENT = 204;
const TOO_LARGE = 413;
/** A stop waits for the processes to end, and a search reads every log. */
const SLOW_MS = 120_000;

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

async function request(path: string, secret: string | null, body?: object, timeoutMs = 20_000): Promise<Response> {
  const response = await fetch(`api/${path}`, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${encodeURIComponent(secret ?? "")}`, "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(Math.ceil(timeoutMs)),
  });
  if (response.ok) return response;
  throw new Refusal(response, (await response.json().catch(() => ({}))) as object);
}

async function ask<Answer>(path: string, body?: object): Promise<Answer> {
  return (await (await request(path, token.get(), body, SLOW_MS)).json()) as Answer;
}

/** Rejects unless the server takes the token. */
export async function check(secret = token.get()): Promise<void> {
  await request("sessions", secret);
}

/** What the user was looking at: see sight.rs. */
export interface Sight {
  question?: string;
  asked?: string;
  tail?: string;
  at_prompt?: boolean;
}

/** Text and then keys, or else yes or no. */
export interface Typing {
  text?: string;
  keys?: string[];
  answer?: boolean;
  saw?: Sight;
}

/** The server types an id's input once. `withdraw` asks what became of it, and keeps it from being typed any more. */
export type Input = { id: string; epoch: string } & (Typing | { withdraw: boolean });

export async function type(sessionId: string, input: Input, timeoutMs: number): Promise<void> {
  const response = await request(`sessions/${sessionId}/input`, token.get(), input, timeoutMs);
  // Chromium reads an answer that was cut before its status as 200, so only the server's own status will do.
  if (response.status !== NO_CONTENT) throw new Refusal(response, {});
}

export type Action = "start" | "restart" | "stop";

export interface Done {
  session: { id: string };
  notices: string[];
}

export function create(session: { name: string; command: string; directory: string }): Promise<Done> {
  return ask("sessions", session);
}

export function control({ id, started }: Session, action: Action): Promise<Done> {
  return ask(`sessions/${id}/control`, { action, started });
}

export interface Hit {
  /** What is before the match, the match, and what is after it. */
  parts: [string, string, string];
  time: string | null;
  conversation: string | null;
}

export interface Results {
  sessions: { id: string; name: string; count: number; hits: Hit[] }[];
  gaps: string[];
}

export function search(text: string): Promise<Results> {
  return ask("search", { text });
}

export interface Message {
  role: "user" | "agent" | "tool" | "output";
  text: string;
}

export function conversation(sessionId: string, id: string): Promise<{ messages: Message[]; truncated: boolean }> {
  return ask(`sessions/${sessionId}/conversations/${encodeURIComponent(id)}`);
}

export function openSocket(path: string): WebSocket {
  const url = new URL(`api/${path}`, location.href);
  url.protocol = url.protocol.replace("http", "ws");
  const socket = new WebSocket(url, ["persist", `token.${token.get()}`]);
  socket.binaryType = "arraybuffer";
  return socket;
}
