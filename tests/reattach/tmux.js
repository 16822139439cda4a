// A judge: tmux, with the text, styles and cursor of a pane.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

// The answer to the query shows that tmux has read all that came before it.
const PLAYER = `stty raw -echo; cat bytes; printf '\\030\\033[5n'; read -rd n; "$0" wait-for -S played; exec sleep 60`;
const FORMAT = "#{cursor_x},#{cursor_y} #{history_size} #{alternate_on}";

/** Plays bytes into a new tmux server, and describes the result as a map from each aspect to a string. */
export function play({ cols, rows }, bytes) {
  const [program, cwd] = [process.env.TMUX_JUDGE ?? "tmux", mkdtempSync(join(tmpdir(), "reattach-tmux-"))];
  const env = { PATH: process.env.PATH, HOME: cwd, LANG: "C.UTF-8" };
  const options = { cwd, env, encoding: "utf8", timeout: 30_000, maxBuffer: Infinity };
  const tmux = (...args) => execFileSync(program, ["-u", "-f", "config", "-S", join(cwd, "socket"), ...args], options);
  writeFileSync(join(cwd, "config"), "set -g history-limit 100000\nset -g status off\n");
  writeFileSync(join(cwd, "bytes"), bytes);
  try {
    const start = ["new-session", "-d", "-x", `${cols}`, "-y", `${rows}`, "bash", "-c", PLAYER, program];
    const look = ["display", "-p", FORMAT, ";", "capture-pane", "-p", "-e", "-S", "-"];
    const [facts, ...lines] = tmux(...start, ";", "wait-for", "played", ";", ...look).split("\n");
    const [cursor, above, alternate] = facts.split(" ");
    const state = new Map(Object.entries({ cursor, "scrollback length": above, "alternate screen": alternate }));
    lines.forEach((line, y) => state.set(`row ${y - above}`, JSON.stringify(line.trimEnd())));
    return state;
  } finally {
    tmux("kill-server");
    rmSync(cwd, { recursive: true });
  }
}
