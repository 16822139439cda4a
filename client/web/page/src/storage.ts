// What outlasts a reload. It is this tab's alone, goes with the tab, and never holds a password.

type Kind = "draft" | "outbox" | "fit";

const key = (kind: Kind, sessionId: string): string => `persist.${kind}.${sessionId}`;

export function load<Value>(kind: Kind, sessionId: string): Value | undefined {
  return (JSON.parse(sessionStorage.getItem(key(kind, sessionId)) ?? "null") as Value | null) ?? undefined;
}

export function save(kind: Kind, sessionId: string, value: unknown): void {
  sessionStorage.removeItem(key(kind, sessionId));
  try {
    if (value !== undefined) sessionStorage.setItem(key(kind, sessionId), JSON.stringify(value));
  } catch (error) {
    // A huge paste can still be sent, though it would not outlast a reload.
    console.warn(error);
  }
}

/** Forgets all that belongs to other sessions than these. */
export function keepOnly(sessionIds: string[]): void {
  for (const name of Object.keys(sessionStorage)) {
    if (name.startsWith("persist.") && !sessionIds.includes(name.split(".").at(-1)!)) sessionStorage.removeItem(name);
  }
}
