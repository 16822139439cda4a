// What the extension exports to others. The shapes are the command's JSON, of which docs/automation.md has every field.

import type { Event } from "vscode";

export interface PersistApi {
  /** This machine's sessions. */
  list(): Promise<Session[]>;
  /** Starts a session, detached, in the environment that a terminal of this window would have. */
  create(name: string, options?: CreateOptions): Promise<Session>;
  /** Types text into a session. The cursor is the end of the output before it. */
  send(name: string, text: string, options?: { enter?: boolean }): Promise<{ cursor: string }>;
  /** The last lines of a session, or what came after a cursor. */
  read(name: string, options?: { lines?: number } | { since: string }): Promise<Text>;
  readonly onEvent: Event<SessionEvent>;
}

export interface CreateOptions {
  /** A program and its arguments. The default is the user's shell. */
  command?: string[];
  /** The default is the window's first folder. */
  cwd?: string;
  env?: Record<string, string>;
  label?: string;
}

export interface Session {
  id: string;
  name: string;
  /** Set if the session is on another machine. */
  host?: string;
  /** Set, within the extension, if tmux made the session for a pane. */
  pane?: { title: string | null; colour: string | null };
  label: string | null;
  workspace: string;
  state: "running" | "restarting" | "exited" | "stopped" | "interrupted";
  pid: number | null;
  exit_code: number | null;
  reason: string | null;
  command: string[];
  shell: boolean;
  busy: boolean;
  foreground: string | null;
  cwd: string;
  clients: number;
  client_pids: number[];
  waiting: { reason: "blocked" | "attention"; message: string | null } | null;
  agent: Agent | null;
  active_command: Command | null;
  last_command: Command | null;
  restart: "no" | "on-failure" | "always";
  restarts: number;
  boot: boolean;
  auto_named: boolean;
  unsaved: boolean;
  tags: Partial<Record<string, string>>;
  started: string | null;
  last_activity: string;
}

export interface Agent {
  name: string;
  state: "idle" | "working" | "blocked" | "done" | "error" | "unknown";
  kind: "permission" | "question" | "auth" | null;
  message: string | null;
  since: string;
  seen: boolean;
}

export interface Command {
  id: string;
  line: string | null;
  exit_code: number | null;
}

export interface Text {
  text: string;
  cursor: string;
  truncated: boolean;
  gap: boolean;
}

export interface SessionEvent {
  cursor: number;
  time: string;
  type: string;
  /** Null if it concerns every session. */
  session: string | null;
  session_id?: string | null;
  id?: string;
  from?: string;
  clients?: number;
  exit_code?: number | null;
  signal?: number | null;
  reason?: string;
}
