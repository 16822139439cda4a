// A user's machine: a scratch home with its own persist, and code-server running on it.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import { tmpdir } from "node:os";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const { CODE_SERVER, PERSIST_BIN_DIR, PERSIST_NTFY } = process.env;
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
  "window.autoDetectColorScheme": true,
  "workbench.preferredDarkColorTheme": "Dark Modern",
  "workbench.preferredLightColorTheme": "Light Modern",
  "security.workspace.trust.startupPrompt": "never",
  "telemetry.telemetryLevel": "off",
  "workbench.enableExperiments": false,
  "extensions.autoCheckUpdates": false,
  "chat.disableAIFeatures": true,
};

/** Waits until `probe` gives something truthy without throwing, and returns that. */
export async function eventually(what, probe) {
  const deadline = Date.now() + Number(process.env.PATIENCE ?? 60_000);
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
    TMUX_TMPDIR: this.root,
    SHELL: "/bin/bash",
    LANG: "C.UTF-8",
    EXTENSIONS_GALLERY: "{}",
  };

  constructor({ hasPersist = true } = {}) {
    this.write(".bashrc", "PS1='\\[\\e[1;34m\\]\\W\\[\\e[m\\] $ '\nRC=bashrc\n");
    this.write(".zshrc", "PS1='%1~ $ '\nRC=zshrc\n");
    this.write(".config/fish/config.fish", "function fish_prompt; echo -n (basename $PWD) '$ '; end\nset RC fishrc\n");
    // Without this folder fish starts by parsing every man page.
    this.write(".local/share/fish/generated_completions/none", "");
    this.write("shop/src/cart.txt", "");
    this.configure({});
    if (hasPersist) {
      fs.mkdirSync(path.dirname(this.program));
      fs.symlinkSync(path.join(PERSIST_BIN_DIR, "persist"), this.program);
    } else {
      this.env.PATH = `${path.dirname(process.execPath)}:/usr/bin:/bin`;
    }
    // The server has a process group of its own, which Ctrl-C does not reach.
    ["SIGINT", "SIGTERM"].forEach((signal) => process.once(signal, () => this.destroy().then(() => process.exit(1))));
  }

  write(file, text) {
    const target = path.join(this.home, file);
    fs.mkdirSync(path.dirname(target), { recursive: true });
    fs.writeFileSync(target, text);
  }

  read(file) {
    return fs.readFileSync(path.join(this.home, file), "utf8");
  }

  configure(settings) {
    this.write(`${DATA}/User/settings.json`, JSON.stringify({ ...SETTINGS, ...settings }));
  }

  run(program, args, cwd = "") {
    return execFileSync(program, args, { env: this.env, cwd: path.join(this.home, cwd), encoding: "utf8", stdio: "pipe" });
  }

  persist(...args) {
    return this.run(this.program, args);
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

  /** The tabs that the extension has written down for the only workspace, split by split. */
  layout() {
    const folder = path.join(this.home, DATA, "User/globalStorage/persist.persist/layouts");
    return JSON.parse(fs.readFileSync(path.join(folder, fs.readdirSync(folder).find((name) => name.endsWith(".json")))));
  }

  /** Whether the session's screen has been written since its last command. */
  isSaved({ id, last_command }) {
    const state = path.join(this.home, ".local/state/persist");
    const screens = fs.readdirSync(state, { recursive: true }).filter((file) => file.includes(`logs/${id}/screen.`));
    return !last_command || screens.some((file) => fs.statSync(path.join(state, file)).mtime >= new Date(last_command.finished));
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

  /** Returns its address. */
  async startNtfy() {
    const probe = net.createServer().listen(0, "127.0.0.1");
    await once(probe, "listening");
    const address = `127.0.0.1:${probe.address().port}`;
    await once(probe.close(), "close");
    spawn(PERSIST_NTFY, ["serve", "--listen-http", address], { env: this.env, cwd: this.home, stdio: "ignore" });
    await eventually("ntfy", () => fetch(`http://${address}/v1/health`));
    return `http://${address}`;
  }

  async stopServer() {
    process.kill(-this.server.pid, "SIGTERM");
    await once(this.server, "exit");
    await eventually("the tabs to hang up", () => this.sessions().every(({ clients }) => clients === 0));
  }

  url(folder) {
    return `http://127.0.0.1:${this.port}/?folder=${path.join(this.home, folder)}`;
  }

  /** Ends every process that was started here, as a power cut would. Each has the scratch folder in its environment. */
  async powerOff() {
    const signalAll = (signal) => {
      const ours = fs.readdirSync("/proc").filter((pid) => /^\d+$/.test(pid) && environmentOf(pid).includes(this.root));
      ours.forEach((pid) => signalIfThere(Number(pid), signal));
      return ours.length;
    };
    // None of them lives to see another end.
    signalAll("SIGSTOP");
    await eventually("the machine's processes to end", () => signalAll("SIGKILL") === 0);
  }

  async destroy() {
    await this.powerOff();
    fs.rmSync(this.root, { recursive: true, force: true });
  }
}

function signalIfThere(pid, signal) {
  try {
    process.kill(pid, signal);
  } catch (error) {
    if (error.code !== "ESRCH") throw error;
  }
}

function environmentOf(pid) {
  try {
    return fs.readFileSync(`/proc/${pid}/environ`, "latin1");
  } catch {
    return "";
  }
}
