// Plays a recording in a real session, and attaches to it part of the way through.
import { execFile, spawn } from "node:child_process";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";

const TIMEOUT_MS = 30_000;
// Follows the recording. It cancels an unfinished sequence, and means nothing to a terminal.
const END = Buffer.from("\x18\x1b]65000;end\x07");
// Each `cat` of a pipe waits for the judge.
const PLAYER = "stty raw -echo; cat before; cat played; cat attached; cat after; exec sleep 600";

/** A persist instance of its own, in a scratch folder. */
export class Instance {
  #count = 0;

  static async create(binaries) {
    const home = await mkdtemp(join(tmpdir(), "reattach-"));
    await mkdir(join(home, "run"), { mode: 0o700 });
    return new Instance(binaries, home);
  }

  constructor(binaries, home) {
    this.home = home;
    this.env = {
      HOME: home,
      XDG_RUNTIME_DIR: join(home, "run"),
      PATH: `${binaries}:${process.env.PATH}`,
      SHELL: "/bin/sh",
      TERM: "xterm-256color",
      LANG: "C.UTF-8",
    };
  }

  /** The supervisor exits when its runtime folder is gone. */
  async destroy() {
    await rm(this.home, { recursive: true, force: true, maxRetries: 5 });
  }

  /** The bytes that a client attaching after `cut` bytes gets. */
  async attach({ size, bytes }, cut) {
    const name = `case-${this.#count++}`;
    const cwd = join(this.home, name);
    const run = (program, ...args) => promisify(execFile)(program, args, { cwd, env: this.env, timeout: TIMEOUT_MS });
    await mkdir(cwd);
    await writeFile(join(cwd, "before"), bytes.subarray(0, cut));
    await writeFile(join(cwd, "after"), Buffer.concat([bytes.subarray(cut), END]));
    await run("mkfifo", "played", "attached");

    await run("persist", "new", name, "--size", `${size.cols}x${size.rows}`, "--", "sh", "-c", PLAYER);
    try {
      await run("sh", "-c", ": >played");
      return await this.#watch(name, size, () => run("sh", "-c", ": >attached"));
    } finally {
      await run("persist", "kill", name);
    }
  }

  /** Attaches under a pty, calls `resume` once the repaint has begun, and collects output until the end. */
  async #watch(name, { cols, rows }, resume) {
    const command = `stty cols ${cols} rows ${rows}; exec persist attach ${name}`;
    const client = spawn("script", ["-qc", command, "/dev/null"], { env: this.env, timeout: TIMEOUT_MS });
    let output = Buffer.alloc(0);
    try {
      for await (const chunk of client.stdout) {
        if (output.length === 0) await resume();
        output = Buffer.concat([output, chunk]);
        const end = output.indexOf(END);
        if (end >= 0) return output.subarray(0, end);
      }
      throw new Error(`the client of ${name} ended early, after ${JSON.stringify(String(output.subarray(-300)))}`);
    } finally {
      client.kill("SIGKILL");
    }
  }
}
