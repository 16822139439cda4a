// Notifications for what happens in a session that nobody is looking at, or while no window is open.

import * as vscode from "vscode";
import type { Attention } from "./attention";
import type { Happening } from "./feed";
import { nameOf } from "./looks";
import { plain, reporting } from "./messages";
import type { Projects } from "./project";
import { isOurs, type Sessions } from "./sessions";
import type { Tabs } from "./tabs/tabs";
import type { Session, SessionEvent } from "./types";

/** A job that keeps failing, or keeps asking, is mentioned this often. */
const QUIET_MS = 60_000;
/** More failures than this, at the opening of a window, share one notification. */
const MOST_AT_ONCE = 3;
const QUESTION = "question";

interface Alert {
  session: Session;
  kind: string;
  text: string;
}

export function alerts(sessions: Sessions, tabs: Tabs, attention: Attention, projects: Projects): vscode.Disposable {
  const recent = new Set<string>();
  const isWanted = (): boolean => vscode.workspace.getConfiguration("persist").get("notifications", true);

  const alertFor = ({ event, session, detached, missed }: Happening): Alert[] => {
    if (session === undefined) return [];
    if (event.type === "started" || event.type === "command_started") attention.settle(session.id);
    // A server keeps the tabs of a closed window attached.
    const isUnwatched = detached || (missed && (event.type === "exited" || tabs.has(session.id)));
    const failure = isUnwatched ? failureOf(event, session) : undefined;
    if (failure !== undefined) attention.noteFailure(session.id);
    const text = failure ?? (detached && !missed ? questionOf(event, session) : undefined);
    // Every window hears of it. The workspace's own says so, and the one in front.
    const isHere = missed || isOurs(session) || vscode.window.state.focused;
    return text !== undefined && isHere ? [{ session, kind: failure === undefined ? QUESTION : event.type, text }] : [];
  };

  const show = async ({ session, kind, text }: Alert): Promise<void> => {
    if (kind === QUESTION) {
      // A project's sessions start before their tabs open.
      await projects.started;
      if (tabs.has(session.id)) return;
    }
    const key = `${session.id} ${kind}`;
    if (recent.has(key)) return;
    recent.add(key);
    setTimeout(() => recent.delete(key), QUIET_MS).unref();
    const notify = kind === QUESTION ? vscode.window.showInformationMessage : vscode.window.showWarningMessage;
    if (await notify(plain(`${nameOf(session)} ${text}`), "Open")) await tabs.open(sessions.byId(session.id) ?? session);
  };

  const listener = sessions.onDidChange((happenings) => {
    const missed = latest(happenings.filter((happening) => happening.missed).flatMap(alertFor));
    const live = happenings.filter((happening) => !happening.missed).flatMap(alertFor);
    // What has run again since is no longer news.
    const failed = missed.filter(({ session }) => attention.hasFailed(session.id));
    if (!isWanted()) return;
    if (failed.length > MOST_AT_ONCE) reporting(showAll(failed));
    [...(failed.length > MOST_AT_ONCE ? [] : failed), ...live].map(show).forEach(reporting);
  });
  return vscode.Disposable.from(listener, tabs.onDidVisit((session) => attention.noteVisit(session)));
}

function latest(alerts: Alert[]): Alert[] {
  return [...new Map(alerts.map((alert) => [alert.session.id, alert])).values()];
}

async function showAll(failed: Alert[]): Promise<void> {
  const text = `${failed.length} sessions failed while you were away: ${failed.map(({ session }) => nameOf(session)).join(", ")}.`;
  if (await vscode.window.showWarningMessage(plain(text), "Show Sessions")) await vscode.commands.executeCommand("persist.sessions.focus");
}

function questionOf({ type }: SessionEvent, { waiting, agent }: Session): string | undefined {
  if (type !== "waiting_for_input" && type !== "agent") return undefined;
  if (agent?.state === "blocked") return agent.message === null ? "is waiting for an answer." : `asks: ${agent.message}`;
  if (type === "agent" || waiting?.reason !== "attention") return undefined;
  return waiting.message === null ? "wants your attention." : `says: ${waiting.message}`;
}

function failureOf({ type, id, exit_code, reason }: SessionEvent, session: Session): string | undefined {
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
