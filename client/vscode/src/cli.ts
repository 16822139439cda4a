// Running the persist command, which does all the work.

import { spawn, type ChildProcessWithoutNullStreams } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { homedir, tmpdir } from "node:os";
import { delimiter, isAbsolute, join } from "node:path";
import { text } from "node:stream/consumers";
import * as vscode from "vscode";
import { next } from "./events";
import { sentence } from "./messages";

export interface Options {
  host?: string;
  cwd?: string;
  input?: string;
}

interface Profiles {
  persist?: { path?: unknown } | null;
}

interface Outcome {
  status: number | null;
  stdout: string;
  stderr: string;
}

/** Where the command is, if it is anywhere. */
export function locate(): string | undefined {
  const chosen = vscode.workspace.getConfiguration("persist").get("path", "").replace(/^~(?=\/)/, homedir());
  // A server's PATH often lacks what the user's profile adds.
  const folders = [...(process.env.PATH ?? "").split(delimiter), join(homedir(), ".local/bin"), join(homedir(), ".cargo/bin")];
  const candidates = isAbsolute(chosen) ? [chosen] : folders.map((folder) => join(folder, chosen || "persist"));
  // Not a workspace's own profile, which could name any program.
  const profiles = vscode.workspace.getConfiguration("terminal.integrated").inspect<Profiles>("profiles.linux");
  if (chosen === "") candidates.push(String(profiles?.globalValue?.persist?.path));
  return candidates.find((path) => isAbsolute(path) && existsSync(path));
}

export function program(): string {
  const path = locate();
  if (path === undefined) {
    throw new Error("The persist command was not found. Install it, or set persist.path.");
  }
  return path;
}

export function onHost(host: string | undefined, args: string[]): string[] {
  return host === undefined ? args : [`--host=${host}`, ...args];
}

export function start(args: string[], { host, cwd, input }: Options = {}): ChildProcessWithoutNullStreams {
  const child = spawn(program(), onHost(host, args), { cwd: cwd ?? homedir() });
  // A command that fails early has not read its input, and says why itself.
  child.stdin.on("error", () => undefined).end(input);
  return child;
}

export async function finish(child: ChildProcessWithoutNullStreams): Promise<Outcome> {
  const exit = new Promise<number | null>((resolve, reject) => child.on("close", resolve).on("error", reject));
  const [status, stdout, stderr] = await Promise.all([exit, text(child.stdout), text(child.stderr)]);
  return { status, stdout, stderr };
}

/** The command's output. A failure is an error in the command's own words. */
export async function run(args: string[], options?: Options): Promise<string> {
  return output(await finish(start(args, options)));
}

export async function json<T>(args: string[], options?: Options): Promise<T> {
  return JSON.parse(await run(["--json", ...args], options)) as T;
}

/**
 * Like `run`, for a command that makes sessions. They inherit its environment, and only a terminal has the one with
 * the editor's sockets and other extensions' variables.
 */
export async function runInTerminal(args: string[], cwd?: string): Promise<string> {
  const folder = await mkdtemp(join(tmpdir(), "persist-"));
  try {
    const terminal = vscode.window.createTerminal({
      shellPath: "/bin/sh",
      shellArgs: ["-c", '"$@" >"$0/out" 2>"$0/err"; echo $? >"$0/status"', folder, program(), ...args],
      env: { PERSIST_WORKSPACE: "${workspaceFolder}" },
      cwd,
      hideFromUser: true,
      isTransient: true,
    });
    await next(vscode.window.onDidCloseTerminal, (closed) => closed === terminal);
    const read = (name: string): Promise<string> => readFile(join(folder, name), "utf8").catch(() => "");
    return output({ status: parseInt(await read("status")), stdout: await read("out"), stderr: await read("err") });
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

function output({ status, stdout, stderr }: Outcome): string {
  if (status !== 0) {
    throw new Error(complaint(stderr));
  }
  return stdout;
}

/** Without what only makes sense on a command line. */
export function complaint(stderr: string): string {
  const cause = /^error: invalid value '[^]*' for '[^']*': (.*)/.exec(stderr)?.[1] ?? stderr;
  return sentence(cause.replace(/^(persist|error): /gm, "").trim()) || "persist ended without saying why.";
}
