// A user's machine: a scratch home with its own persist, and code-server running on it.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const { CODE_SERVER, PERSIST_BIN_DIR } = process.env;
const NODE = path.join(CODE_SERVER, "bin/node");
const ENTRY = path.join(CODE_SERVER, "share/code-server/out/node/entry.js");
export const DATA = ".local/share/code-server";

const SETTINGS = {
  // Text in the page instead of on a canvas, and nothing over it.
  "terminal.integrated.gpuAcceleration": "off",
  "terminal.integrated.localEchoEnabled": "off",
  "terminal.integrated.stickyScroll.enabled": false,
  "terminal.integrated.initialHint": false,
  "terminal.integrated.tabs.hideCondition": "never",
  "terminal.integrated.confirmOnKill": "never",
  // A window may or may not hear of its terminals' end before that of its server.
  "terminal.integrated.hideOnLastClosed": false,
  "workbench.startupEditor": "none",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.colorTheme": "Dark Modern",
  "security.workspace.trust.startupPrompt": "never",
  "telemetry.telemetryLevel": "off",
  "workbench.enableExperiments": false,
  "extensions.autoCheckUpdates": false,
  "chat.disableAIFeatures": true,
};

/** Waits until `probe` gives something truthy without throwing, and returns that. */
export async function eventually(what, probe) {
  const deadline = Date.now() + 60_000;
  for (;;) {
    let cause;
    try {
      const found = await probe();
      if (found) return found;
    } catch (error) {
      cause = error;
    }
    if (Date.now() > deadline) throw new Error(`gave up waiting for ${what}\n${cause?.message ?? ""}`);
    await sleep(100);
  }
}

export class Machine {
  root = fs.mkdtempSync(path.join(tmpdir(), "persist-vscode-"));
  home = path.join(this.root, "home");
  program = path.join(this.home, ".local/bin/persist");
  port = 0;
  env = {
    PATH: `${PERSIST_BIN_DIR}:${process.env.PATH}`,
    HOME: this.home,
    XDG_RUNTIME_DIR: this.root,
    TMPDIR: this.root,
    SHELL: "/bin/bash",
    LANG: "C.UTF-8",
    EXTENSIONS_GALLERY: "{}",
  };

  constructor() {
    this.write(".bashrc", "PS1='\\[\\e[1;34m\\]\\W\\[\\e[m\\] $ '\nRC=bashrc\n");
    this.write(".zshrc", "PS1='%1~ $ '\nRC=zshrc\n");
    this.write(".config/fish/config.fish", "function fish_prompt; echo -n (basename $PWD) '$ '; end\nset RC fishrc\n");
    // Without this folder fish starts by parsing every man page.
    this.write(".local/share/fish/generated_completions/none", "");
    this.write("shop/src/cart.txt", "");
    this.configure({});
    fs.mkdirSync(path.dirname(this.program));
    fs.symlinkSync(path.join(PERSIST_BIN_DIR, "persist"), this.program);
    // The server has a process group of its own, which Ctrl-C does not reach.
    ["SIGINT", "SIGTERM"].forEach((signal) => process.once(signal, () => this.destroy().then(() => process.exit(1))));
  }

  write(file, text) {
    const target = path.join(this.home, file);
    fs.mkdirSync(path.dirname(target), { recursive: true });
    fs.writeFileSync(target, text);
  }

  configure(settings) {
    this.write(`${DATA}/User/settings.json`, JSON.stringify({ ...SETTINGS, ...settings }));
  }

  run(program, args, cwd = "") {
    return execFileSync(program, args, { env: this.env, cwd: path.join(this.home, cwd), encoding: "utf8", stdio: "pipe" });
  }

  persist(...args) {
    return this.run("persist", args);
  }

  sessions() {
    return JSON.parse(this.persist("list", "--json"));
  }

  status(name) {
    return JSON.parse(this.persist("status", name, "--json"));
  }

  /** The environment that a session's program was started with. */
  variables(name) {
    return environmentOf(this.status(name).pid);
  }

  installExtension(vsix) {
    this.run(NODE, [ENTRY, "--install-extension", path.resolve(vsix)]);
  }

  async startServer({ askForTrust = false } = {}) {
    const quiet = ["--disable-telemetry", "--disable-update-check", ...(askForTrust ? [] : ["--disable-workspace-trust"])];
    const args = [ENTRY, "--bind-addr", `127.0.0.1:${this.port}`, "--auth", "none", ...quiet];
    this.server = spawn(NODE, args, { env: this.env, cwd: this.home, detached: true, stdio: ["ignore", "pipe", "ignore"] });
    let log = "";
    this.server.stdout.on("data", (bytes) => (log += bytes));
    this.port = await eventually("code-server", () => /listening on http:\/\/127.0.0.1:(\d+)/.exec(log)?.[1]);
  }

  async stopServer() {
    process.kill(-this.server.pid, "SIGTERM");
    await once(this.server, "exit");
    await eventually("the tabs to hang up", () => this.sessions().every(({ clients }) => clients === 0));
  }

  url(folder) {
    return `http://127.0.0.1:${this.port}/?folder=${path.join(this.home, folder)}`;
  }

  /** Ends every process that was started here: each has the scratch folder in its environment. */
  async destroy() {
    await eventually("the machine's processes to end", () => {
      const ours = fs.readdirSync("/proc").filter((pid) => /^\d+$/.test(pid) && environmentOf(pid).includes(this.root));
      ours.forEach((pid) => process.kill(Number(pid), "SIGKILL"));
      return ours.length === 0;
    });
    fs.rmSync(this.root, { recursive: true, force: true });
  }
}

function environmentOf(pid) {
  try {
    return fs.readFileSync(`/proc/${pid}/environ`, "latin1");
  } catch {
    return "";
  }
}
