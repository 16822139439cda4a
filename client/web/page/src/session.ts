// What the server says about sessions, and how the page words it.

export interface Session {
  id: string;
  name: string;
  label: string | null;
  title: string | null;
  doing: string;
  question: string | null;
  workspace: string;
  state: "running" | "restarting" | "exited" | "stopped" | "interrupted";
  exit_code: number | null;
  waiting: { since: string } | null;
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
  tone: "waiting" | "running" | "failed" | "over";
}

export function isLive({ state }: Session): boolean {
  return state === "running" || state === "restarting";
}

export function standing({ state, waiting, exit_code }: Session): Standing {
  if (waiting) return { text: "Waiting", tone: "waiting" };
  switch (state) {
    case "running":
      return { text: "Running", tone: "running" };
    case "restarting":
      return { text: "Restarting", tone: "failed" };
    case "exited":
      if (exit_code === 0) return { text: "Finished", tone: "over" };
      return { text: exit_code === null ? "Exited" : `Exited ${exit_code}`, tone: "failed" };
    case "stopped":
      return { text: "Stopped", tone: "over" };
    case "interrupted":
      return { text: "Interrupted", tone: "failed" };
  }
}

export function summary({ label, title, doing }: Session): string {
  return [label, title || doing].filter(Boolean).join(" · ");
}

function urgency(session: Session): number {
  return session.waiting ? 0 : isLive(session) ? 1 : 2;
}

/** Waiting sessions come first, and so do their workspaces. */
export function byWorkspace(sessions: Session[]): Map<string, Session[]> {
  const sorted = [...sessions].sort(
    (a, b) =>
      urgency(a) - urgency(b) ||
      a.workspace.localeCompare(b.workspace) ||
      a.name.localeCompare(b.name, undefined, { numeric: true }),
  );
  const groups = new Map<string, Session[]>();
  for (const session of sorted) groups.set(session.workspace, [...(groups.get(session.workspace) ?? []), session]);
  return groups;
}

/** How long ago a time was, in its largest unit. */
export function ago(time: string): string {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes}m`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)}h` : `${Math.floor(minutes / (24 * 60))}d`;
}
