// Light and dark: which is on, and the terminal's colours in each.

import type { ITheme } from "@xterm/xterm";

/** What WCAG asks of text. */
export const CONTRAST = 4.5;
const CHOICE = "persist.theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

const NAMES = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"];
const LIGHT = [
  ...["#1f2428", "#c42b2b", "#17753a", "#8a5d00", "#1d5fc4", "#8b3fbf", "#0e7483", "#6b737b"],
  ...["#5b636b", "#d63c3c", "#1c8543", "#9c6a00", "#2c70d8", "#9d52d0", "#128294", "#858d95"],
];
const DARK = [
  ...["#3a4149", "#f2807a", "#6fcf8f", "#e6bf62", "#7cb2f7", "#cf9ff5", "#5fcfd6", "#c4cad1"],
  ...["#7f8892", "#ff9e98", "#8fe3a9", "#f5d584", "#9fc8ff", "#e0bbff", "#86e3e8", "#f3f5f7"],
];

function isDark(): boolean {
  return document.documentElement.dataset.theme === "dark";
}

/** Follows the system, until the returned switch is used to differ from it. */
export function followTheme(changed: () => void): () => void {
  const system = (): string => (systemIsDark.matches ? "dark" : "light");
  const apply = (): void => {
    document.documentElement.dataset.theme = localStorage.getItem(CHOICE) ?? system();
    document.querySelector<HTMLMetaElement>("meta[name=theme-color]")!.content = pageColours().ground;
    changed();
  };
  systemIsDark.addEventListener("change", apply);
  apply();
  return () => {
    const wanted = isDark() ? "light" : "dark";
    if (wanted === system()) localStorage.removeItem(CHOICE);
    else localStorage.setItem(CHOICE, wanted);
    apply();
  };
}

/** One of the 256 indexed colours. */
export function indexed(index: number): string {
  if (index < 16) return (isDark() ? DARK : LIGHT)[index]!;
  const level = (place: number): number => {
    const step = Math.floor((index - 16) / place) % 6;
    return index >= 232 ? 8 + (index - 232) * 10 : step && 55 + step * 40;
  };
  return hex((level(36) << 16) | (level(6) << 8) | level(1));
}

export function hex(rgb: number): string {
  return `#${rgb.toString(16).padStart(6, "0")}`;
}

export function pageColours(): Record<"ground" | "surface" | "text" | "muted" | "accent", string> {
  const style = getComputedStyle(document.documentElement);
  const of = (name: string): string => style.getPropertyValue(`--${name}`).trim();
  return { ground: of("ground"), surface: of("surface"), text: of("text"), muted: of("muted"), accent: of("accent") };
}

function channels(colour: string): number[] {
  return [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
}

function contrast(...pair: [number[], number[]]): number {
  const linear = (level: number): number => (level <= 10 ? level / 3294.6 : ((level + 14.025) / 269.025) ** 2.4);
  const weights = [0.2126, 0.7152, 0.0722];
  const light = pair.map((colour) => colour.reduce((sum, level, at) => sum + linear(level) * weights[at]!, 0.05));
  return Math.max(...light) / Math.min(...light);
}

let lastLegible = { pair: "", ink: "" };

/** Darkens or lightens `ink` until it can be read. Programs choose colours for a background that may not be ours. */
export function legible(ink: string, paper: string): string {
  if (lastLegible.pair === ink + paper) return lastLegible.ink;
  const ground = channels(paper);
  const goal = contrast([0, 0, 0], ground) > contrast([255, 255, 255], ground) ? 0 : 255;
  let mixed = channels(ink);
  for (let share = 0.1; contrast(mixed, ground) < CONTRAST && share < 1.05; share += 0.1) {
    mixed = channels(ink).map((level) => Math.round(level + (goal - level) * share));
  }
  lastLegible = { pair: ink + paper, ink: hex(mixed.reduce((rgb, level) => (rgb << 8) | level)) };
  return lastLegible.ink;
}

export function terminalTheme(): ITheme {
  const { surface: background, text: foreground, accent } = pageColours();
  const colours = NAMES.flatMap((name, index): [string, string][] => [
    [name, indexed(index)],
    [`bright${name.charAt(0).toUpperCase()}${name.slice(1)}`, indexed(index + 8)],
  ]);
  const selectionBackground = `${accent}55`;
  return { ...Object.fromEntries(colours), background, foreground, cursor: accent, selectionBackground };
}
