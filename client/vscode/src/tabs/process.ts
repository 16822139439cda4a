// What /proc says of a terminal's process.

import { closeSync, constants, openSync, readFileSync, statSync } from "node:fs";
import { WriteStream, isatty } from "node:tty";
import type { ProcessId } from "./layout";

function read(pid: number, file: string): string | undefined {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "utf8");
  } catch {
    return undefined;
  }
}

/** With its start, in hundredths of a second since boot, because pids are used again. */
export function identify(pid: number): ProcessId | undefined {
  const started = read(pid, "stat")?.split(") ").at(-1)?.split(" ")[19];
  return started === undefined ? undefined : { pid, started: Number(started) };
}

export function isSame(a: ProcessId | undefined, b: ProcessId | undefined): boolean {
  return a !== undefined && a.pid === b?.pid && a.started === b.started;
}

export function isRunning(process: ProcessId | undefined): boolean {
  return isSame(process, process && identify(process.pid));
}

/** The name that VS Code gives a tab that has none of its own. */
export function programName({ pid }: ProcessId): string | undefined {
  return read(pid, "cmdline")?.split(/[\0 ]/)[0]?.split("/").at(-1);
}

/** Whether VS Code started a shell of its own choice, with none of the variables of persist's profile. */
export function isPlainShell(process: ProcessId): boolean {
  const isShell = /^(ba|z|fi|da|k|tc)?sh$/.test(programName(process) ?? "");
  const isPersist = read(process.pid, "comm") === "persist\n";
  return isShell && !isPersist && read(process.pid, "environ")?.includes("PERSIST_WORKSPACE=") === false;
}

export function terminalSize({ pid }: ProcessId): { cols: number; rows: number } | undefined {
  let fd;
  try {
    fd = openSync(`/proc/${pid}/fd/1`, constants.O_WRONLY | constants.O_NOCTTY | constants.O_NONBLOCK);
    if (!isatty(fd)) return undefined;
    // The stream opens the terminal once more for itself, and closes only that.
    const stream = new WriteStream(fd).on("error", () => undefined);
    stream.destroy();
    return { cols: stream.columns, rows: stream.rows };
  } catch {
    return undefined;
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}

/** When its terminal last got input. The kernel notes only the first in each 8 s. */
export function lastInput({ pid }: ProcessId): number {
  try {
    return statSync(`/proc/${pid}/fd/0`).atimeMs;
  } catch {
    return 0;
  }
}

/** The tab's `persist shell` then gives back a shell that it has adopted. Other programs ignore this signal. */
export function tellItIsExtensions(process: ProcessId): void {
  signal(process, "SIGURG");
}

/** After a reload a tab has the title that its server last heard of, until its `persist shell` gives it anew. */
export function askForTitle(process: ProcessId): void {
  signal(process, "SIGCONT");
}

function signal({ pid }: ProcessId, name: NodeJS.Signals): void {
  try {
    process.kill(pid, name);
  } catch {
    // The terminal has closed.
  }
}
