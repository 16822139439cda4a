// Light and dark: which is on, and the terminal's colours in each.

import type { ITheme } from "@xterm/xterm";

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

export function terminalTheme(): ITheme {
  const style = getComputedStyle(document.documentElement);
  const [background, foreground, accent] = ["--surface", "--text", "--accent"].map((name) =>
    style.getPropertyValue(name).trim(),
  );
  const colours = NAMES.flatMap((name, index): [string, string][] => [
    [name, indexed(index)],
    [`bright${name.charAt(0).toUpperCase()}${name.slice(1)}`, indexed(index + 8)],
  ]);
  const selectionBackground = `${accent}55`;
  return { ...Object.fromEntries(colours), background, foreground, cursor: accent, selectionBackground };
}
