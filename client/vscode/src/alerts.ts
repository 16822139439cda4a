// Notifications for what happens in a session that nobody is looking at.

import * as vscode from "vscode";
import type { Happening } from "./feed";
import { plain, reporting } from "./messages";
import { isOurs, type Sessions } from "./sessions";
import type { Tabs } from "./tabs";
import type { Session, SessionEvent } from "./types";

/** A job that keeps failing, or keeps asking, is mentioned this often. */
const QUIET_MS = 60_000;

export function alerts(sessions: Sessions, tabs: Tabs): vscode.Disposable {
  const recent = new Set<string>();
  const alert = async ({ event, session, detached }: Happening): Promise<void> => {
    const news = session && detached && newsOf(event, session);
    // Every window hears of it. The workspace's own says so, and the one in front.
    if (!news || !(isOurs(session) || vscode.window.state.focused)) return;
    const key = `${session.id} ${event.type}`;
    if (recent.has(key) || !vscode.workspace.getConfiguration("persist").get<boolean>("notifications")) return;
    recent.add(key);
    setTimeout(() => recent.delete(key), QUIET_MS).unref();
    const show = event.type === "waiting_for_input" ? vscode.window.showInformationMessage : vscode.window.showWarningMessage;
    if (await show(plain(`${session.name} ${news}`), "Open")) {
      await tabs.open(sessions.byId(session.id) ?? session);
    }
  };
  return sessions.onDidChange((happenings) => happenings.map(alert).forEach(reporting));
}

function newsOf({ type, id, exit_code, reason }: SessionEvent, session: Session): string | undefined {
  if (type === "waiting_for_input" && session.waiting) {
    return session.waiting.message === null ? "is waiting for input." : `says: ${session.waiting.message}`;
  }
  if (type === "exited" && exit_code !== 0) {
    return `failed: ${reason ?? "reason unknown"}.`;
  }
  // A script that runs a command hears of its failure itself. Those that a person typed have such ids.
  if (type === "command_finished" && exit_code && id?.startsWith("@")) {
    const line = session.last_command?.id === id ? session.last_command.line : null;
    return `failed: ${line ?? "its command"} gave exit code ${exit_code}.`;
  }
  return undefined;
}
