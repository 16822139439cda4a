// What the server says about sessions, and how the page words it.

export interface Agent {
  name: string;
  state: "idle" | "working" | "blocked" | "done" | "error" | "unknown";
  kind: string | null;
  message: string | null;
  question: string | null;
  answerable: boolean;
  progress: number | null;
  conversation: string | null;
  since: string;
  source: string;
}

/** Most urgent first. */
const ATTENTION = ["wants_you", "has_news", "running", "ended"] as const;

export interface Session {
  id: string;
  name: string;
  label: string | null;
  title: string | null;
  doing: string;
  attention: (typeof ATTENTION)[number];
  message: string | null;
  agent: Agent | null;
  conversations: string[];
  workspace: string;
  state: "running" | "restarting" | "exited" | "stopped" | "interrupted";
  exit_code: number | null;
  waiting: { since: string } | null;
  started: string | null;
  ended: string | null;
}

export interface Overview {
  machine: string;
  home: string;
  read_only: boolean;
  /** Sent back with input, so that the server can tell whether it would remember an earlier try. */
  epoch: string;
  sessions: Session[];
}

export interface Standing {
  text: string;
  tone: "waiting" | "news" | "running" | "failed" | "over";
  since?: string | null;
}

export function isLive({ state }: Session): boolean {
  return state === "running" || state === "restarting";
}

export function isUrgent({ attention }: Session): boolean {
  return attention === "wants_you" || attention === "has_news";
}

export function standing(session: Session): Standing {
  const { state, exit_code, ended: since } = session;
  switch (state) {
    case "running":
      return activity(session);
    case "restarting":
      return { text: "Restarting", tone: "failed" };
    case "exited":
      if (exit_code === 0) return { text: "Finished", tone: "over", since };
      return { text: exit_code === null ? "Exited" : `Exited ${exit_code}`, tone: "failed", since };
    case "stopped":
      return { text: "Stopped", tone: "over", since };
    case "interrupted":
      return { text: "Interrupted", tone: "failed", since };
  }
}

function activity({ attention, agent, waiting }: Session): Standing {
  const since = agent?.since ?? waiting?.since;
  if (attention === "wants_you") return { text: "Waiting", tone: "waiting", since };
  switch (agent?.state) {
    case "working":
      return { text: agent.progress === null ? "Working" : `Working ${agent.progress}%`, tone: "running", since };
    case "done":
      return { text: "Done", tone: attention === "has_news" ? "news" : "over", since };
    case "error":
      return { text: "Failed", tone: "failed", since };
    case "idle":
      return { text: "Idle", tone: "over", since };
    default:
      return { text: "Running", tone: "running" };
  }
}

export function summary({ label, title, doing, agent }: Session): string {
  return [label, agent?.source !== "prompt" && agent?.name, title || doing].filter(Boolean).join(" · ");
}

export function shortPath(path: string, home: string): string {
  return `${path}/`.startsWith(`${home}/`) ? `~${path.slice(home.length)}` : path;
}

export function folderName(path: string): string {
  return path.split("/").filter(Boolean).at(-1) ?? path;
}

/** By workspace, but for those that want the user, which come first and under no workspace. */
export function groups(sessions: Session[]): Map<string | undefined, Session[]> {
  const sorted = [...sessions].sort(
    (a, b) =>
      ATTENTION.indexOf(a.attention) - ATTENTION.indexOf(b.attention) ||
      a.workspace.localeCompare(b.workspace) ||
      a.name.localeCompare(b.name, undefined, { numeric: true }),
  );
  const grouped = new Map<string | undefined, Session[]>();
  for (const session of sorted) {
    const group = isUrgent(session) ? undefined : session.workspace;
    grouped.set(group, [...(grouped.get(group) ?? []), session]);
  }
  return grouped;
}

/** How long ago a time was, in its largest unit. */
export function ago(time: string): string {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes}m`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)}h` : `${Math.floor(minutes / (24 * 60))}d`;
}
