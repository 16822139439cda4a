// A scratch persist with its web server, and browsers to look at it with. Everything is on loopback.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as pause } from "node:timers/promises";

import { chromium } from "playwright-core";

const binary = join(process.env.PERSIST_BIN_DIR, "persist");
export const PATIENCE = 30_000;

export const DESKTOP = { viewport: { width: 1280, height: 760 } };
export const PHONE = { viewport: { width: 390, height: 760 }, deviceScaleFactor: 2, isMobile: true, hasTouch: true };

export function launch() {
  const args = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  return chromium.launch({ executablePath: process.env.CHROMIUM, args });
}

export async function eventually(what, holds) {
  const deadline = Date.now() + PATIENCE;
  while (!(await holds())) {
    assert.ok(Date.now() < deadline, `gave up waiting for ${what}`);
    await pause(25);
  }
}

export async function serve(t, browser, ...options) {
  const site = new Site(t, browser);
  await site.serve(...options);
  return site;
}

class Site {
  #contexts = [];
  /** Errors and breaches of the content security policy, in any page. */
  #faults = [];

  constructor(t, browser) {
    this.browser = browser;
    this.home = mkdtempSync(join(tmpdir(), "persist-web-"));
    mkdirSync(join(this.home, "run"));
    this.env = {
      PATH: `${process.env.PERSIST_BIN_DIR}:${process.env.PATH}`,
      SHELL: "/bin/bash",
      LANG: "C.UTF-8",
      HOME: this.home,
      XDG_RUNTIME_DIR: join(this.home, "run"),
      XDG_DATA_HOME: process.env.PAGE_DATA_HOME,
    };
    t.after(() => this.#close());
  }

  persist(...args) {
    return execFileSync(binary, args, { env: this.env, cwd: this.home, encoding: "utf8", stdio: "pipe" });
  }

  status(name) {
    return JSON.parse(this.persist("status", name, "--json"));
  }

  /** What a session has printed between `<` and `>`, which is how the tests' programs repeat their input. */
  answers(name) {
    return [...this.persist("read", name).matchAll(/Answer <(.*)>/g)].map(([, answer]) => answer);
  }

  /** Starts a session that runs a bash script. */
  start(name, script, { workspace = "work", options = [] } = {}) {
    const folder = join(this.home, workspace);
    mkdirSync(folder, { recursive: true });
    this.persist("new", name, "--workspace", folder, ...options, "--", "bash", "-c", script);
  }

  /** Another terminal on a session, of the given size. */
  attach(name, cols, rows) {
    const line = `stty cols ${cols} rows ${rows}; exec "${binary}" attach ${name}`;
    return spawn("script", ["-qc", line, "/dev/null"], { env: this.env, stdio: ["pipe", "ignore", "ignore"] });
  }

  /** Serves on a free port, and after a `stop` on the same one again. */
  async serve(...options) {
    const args = ["web", "--json", "--listen", this.url ? new URL(this.url).host : "127.0.0.1:0", ...options];
    this.server = spawn(binary, args, { env: this.env, stdio: ["ignore", "pipe", "inherit"] });
    const [line] = await once(createInterface(this.server.stdout), "line", { signal: AbortSignal.timeout(PATIENCE) });
    ({ url: this.url, token_file: this.tokenFile } = JSON.parse(line));
  }

  async stop() {
    if (this.server?.kill("SIGKILL")) await once(this.server, "exit");
  }

  get token() {
    return readFileSync(this.tokenFile, "utf8").trim();
  }

  /** A new browser on the page, by default through the link with the token. */
  async visit(device, fragment = `#token=${this.token}`, url = this.url) {
    const context = await this.browser.newContext({ ...device, ignoreHTTPSErrors: true });
    this.#contexts.push(context);
    context.setDefaultTimeout(PATIENCE);
    const page = await context.newPage();
    page.on("pageerror", (error) => this.#faults.push(error.stack));
    page.on("console", (message) => /Content Security|Trusted/.test(message.text()) && this.#faults.push(message.text()));
    page.on("request", (request) => request.url().includes("//127.0.0.1:") || this.#faults.push(request.url()));
    await page.goto(url + fragment);
    return page;
  }

  async #close() {
    await Promise.all(this.#contexts.map((context) => context.close()));
    await this.stop();
    for (const { name } of JSON.parse(this.persist("list", "--json"))) this.persist("kill", name);
    const supervisor = Number(readFileSync(join(this.home, "run/persist/supervisor.pid"), "utf8"));
    process.kill(supervisor, "SIGKILL");
    await rm(this.home, { recursive: true, maxRetries: 10 });
    assert.deepEqual(this.#faults, []);
  }
}
