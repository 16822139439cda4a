// The windows of persist's tmux emulation. Each pane is a session.

import * as cli from "./cli";
import type { Session } from "./types";

export interface TmuxWindow {
  socket: string;
  id: string;
  /** The name of its tmux session. */
  session: string;
  index: number;
  name: string;
  panes: { session_id: string; active: boolean; title: string | null; colour: string | null }[];
}

/** Whether tmux made the session. One that was there first, and became a pane, keeps its own name and looks. */
export function isMadeByTmux({ tags }: Session): boolean {
  return tags["tmux.pane"] !== undefined;
}

export function windowKey({ socket, id }: TmuxWindow): string {
  return `${socket} ${id}`;
}

/** A window that is in several tmux sessions is listed once. */
export async function listWindows(): Promise<TmuxWindow[]> {
  const all = await cli.json<TmuxWindow[]>(["tmux", "windows"]);
  return all.filter((window, index) => all.findIndex((other) => windowKey(other) === windowKey(window)) === index);
}

export function withPane(session: Session, windows: TmuxWindow[]): Session {
  const pane = windows.flatMap(({ panes }) => panes).find(({ session_id }) => session_id === session.id);
  return pane && isMadeByTmux(session) ? { ...session, pane: { title: pane.title, colour: pane.colour } } : session;
}
