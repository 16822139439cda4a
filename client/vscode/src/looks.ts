// A session's name, colour and icon, alike in the sidebar and on its tab.

import type { Session } from "./types";

export const COLORS = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"];

/** Its label, else its name. The label that a project file gave it counts only until the session is renamed. */
export function nameOf({ name, label, tags, pane }: Session): string {
  // A pane's label begins with the names of its tmux session and window, for which a tab has no room.
  if (pane?.title && label?.endsWith(`: ${pane.title}`)) return pane.title;
  const isOutdated = label === tags.project_name && !name.includes(`-${label}`) && name !== label;
  return label === null || isOutdated ? name : label;
}

/** A shell that nobody has named has none, and its tab is called after what it runs. */
export function titleOf(session: Session): string | undefined {
  if (session.auto_named && session.label === null) return undefined;
  return session.host === undefined ? nameOf(session) : `${session.host}: ${nameOf(session)}`;
}

/** The theme's id. A project file names a colour by that, or as a terminal does: "green" or "bright red". */
export function colorOf({ tags, pane }: Session): string | undefined {
  const color = pane?.colour ? nearest(pane.colour) : tags.color;
  if (color === undefined || /^\w+(\.\w+)+$/.test(color)) return color;
  const [, bright, hue = ""] = /^(bright)?[ _-]?(.*)$/.exec(color.toLowerCase().replace("purple", "magenta")) ?? [];
  if (!COLORS.includes(hue)) return undefined;
  return `terminal.ansi${bright ? "Bright" : ""}${hue.replace(/^./, (first) => first.toUpperCase())}`;
}

/** By their hues, 60 degrees apart. */
const WHEEL = ["red", "yellow", "green", "cyan", "blue", "magenta"];

/** tmux also has `colour208` and `#ff8700`, but a tab can have only one of the terminal's sixteen. */
function nearest(colour: string): string | undefined {
  const number = Number(/^colou?r(\d+)$/.exec(colour)?.[1]);
  if (number < 16) return `${number < 8 ? "" : "bright "}${COLORS[number % 8] ?? ""}`;
  if (number >= 232) return "bright black";
  const level = (step: number): number => (step === 0 ? 0 : 55 + 40 * step);
  const hex = /^#(..)(..)(..)$/.exec(colour)?.slice(1).map((digits) => parseInt(digits, 16));
  const [red = NaN, green = NaN, blue = NaN] = hex ?? [36, 6, 1].map((unit) => level(Math.floor((number - 16) / unit) % 6));
  if (Number.isNaN(red + green + blue)) return colour;
  if (Math.max(red, green, blue) - Math.min(red, green, blue) < 32) return "bright black";
  const hue = Math.atan2(Math.sqrt(3) * (green - blue), 2 * red - green - blue);
  return WHEEL.at(Math.round(hue / (Math.PI / 3)));
}
