// A VS Code window in a headless browser, worked as a person would.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { tmpdir } from "node:os";
import path from "node:path";
import { chromium } from "playwright-core";
import { eventually } from "./machine.js";

const ACTIVE = ".terminal-wrapper.active";

export class Editor {
  static async launch() {
    const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
    const editor = new Editor();
    editor.browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
    editor.page = await editor.browser.newPage({ viewport: { width: 1200, height: 720 }, colorScheme: "dark" });
    editor.page.setDefaultTimeout(Number(process.env.PATIENCE ?? 60_000));
    editor.page.on("dialog", (dialog) => dialog.accept());
    editor.page.on("websocket", (socket) => socket.on("framesent", ({ payload }) => editor.noteSent(String(payload))));
    return editor;
  }

  noteSent(message) {
    if (message.includes("setTerminalLayoutInfo")) this.savedTabs = message.split('"relativeSize"').length - 1;
  }

  /** VS Code tells its server of the panel's tabs once they have been still for 500 ms, and a reload loses any others. */
  waitForSavedTabs() {
    return eventually("VS Code to save its tabs", async () => assert.equal(this.savedTabs, await this.tabs.count()) ?? true);
  }

  /**
   * VS Code writes its editors to the browser's database every five seconds, and a reload may lose what came later.
   * `pids` are those of the terminals among them.
   */
  waitForSavedEditors(pattern, pids) {
    const read = async () => {
      const done = (request) => new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
      const names = (await globalThis.indexedDB.databases()).map(({ name }) => name).filter((name) => name.includes("state-db"));
      const saved = names.map(async (name) => {
        const database = await done(globalThis.indexedDB.open(name));
        return done(database.transaction("ItemTable").objectStore("ItemTable").get("memento/workbench.parts.editor")).finally(() => database.close());
      });
      return (await Promise.all(saved)).join("");
    };
    return eventually("VS Code to save its editors", async () => {
      const saved = await this.page.evaluate(read);
      assert.match(saved, pattern);
      return assert.deepEqual([...saved.matchAll(/"pid\W+(\d+)/g)].map(([, pid]) => Number(pid)), pids) ?? true;
    });
  }

  /** Opening the same address again is a reload. */
  async open(url) {
    await (this.page.url() === url ? this.page.reload() : this.page.goto(url));
    // The workbench is painted seconds before its terminals are back.
    await this.page.waitForFunction(() => performance.getEntriesByName("code/terminal/didRecreateTerminalGroups").length > 0);
  }

  /** Comes back with the terminal panel open. VS Code saves its layout only every few seconds, and may have missed that. */
  async reopen(url) {
    await this.open(url);
    if (!(await this.page.locator(".part.panel").isVisible())) await this.page.keyboard.press("Control+Backquote");
  }

  /** A test that builds on those before it. If it fails it shows the window, and the rest are skipped. */
  step(body) {
    return async (test) => {
      if (this.failed) return test.skip("an earlier step failed");
      try {
        await body();
      } catch (error) {
        this.failed = true;
        const picture = path.join(tmpdir(), `persist-${test.name.replace(/\W+/g, "-")}.png`);
        await this.page.screenshot({ path: picture });
        await this.page.locator("#status\\.notifications").click({ timeout: 5000 }).catch(() => undefined);
        const text = await this.page.locator("body").innerText();
        test.diagnostic(`the window is in ${picture}, and with its notifications says: ${text.replace(/\s+/g, " ")}`);
        throw error;
      }
    };
  }

  async command(title) {
    // The palette closes if a tab that is being restored takes the focus.
    await eventually(`the command ${title}`, async () => {
      await this.page.keyboard.press("F1");
      await this.page.locator(".quick-input-box input").fill(`>${title}`, { timeout: 5000 });
      return this.choice(title).waitFor({ timeout: 5000 }).then(() => true);
    });
    await this.choice(title).click();
  }

  async pick(label) {
    await this.page.locator(".quick-input-box input").fill(label);
    await this.choice(label).click();
  }

  choice(label) {
    return this.page.locator(".quick-input-list .label-name").getByText(label, { exact: true }).first();
  }

  waitForQuestion(title) {
    return this.page.locator(".quick-input-title", { hasText: title }).waitFor();
  }

  async answer(text) {
    await this.page.locator(".quick-input-box input").fill(text);
    await this.page.keyboard.press("Enter");
  }

  get tabs() {
    return this.page.locator(".tabs-list .terminal-tabs-entry");
  }

  /** Each tab of the panel as a line: its place in a split, its name, and its icon, colour and `*` if it has them. */
  panel() {
    return this.tabs.evaluateAll((tabs) =>
      tabs.map((tab) => {
        const label = tab.querySelector(".monaco-icon-label");
        const icon = /codicon-(\S+)/.exec(label.querySelector(".codicon").className)[1];
        const color = /terminal-icon-terminal_ansi(\w+)/.exec(label.className)?.[1];
        const name = label.querySelector(".label-name").textContent.replace(/\s+/g, " ").trim();
        return [name, !icon.startsWith("terminal") && icon, color, tab.matches(".is-active") && "*"].filter(Boolean).join(" ");
      }),
    );
  }

  /** The same for the editor area, without icons. */
  editors() {
    return this.page.locator(".editor .tabs-container .tab").evaluateAll((tabs) =>
      tabs.map((tab) => tab.querySelector(".label-name").textContent + (tab.matches(".active") ? " *" : "")),
    );
  }

  waitForPanel(expected) {
    return eventually("the panel's tabs", async () => assert.deepEqual(await this.panel(), expected) ?? true);
  }

  /** Brings up a tab of the panel, and gives it the focus. */
  select(index) {
    return eventually(`tab ${index} in front`, async () => {
      await this.tabs.nth(index).dblclick({ position: { x: 20, y: 10 }, timeout: 5000 });
      await this.page.locator(`.panel ${ACTIVE}:focus-within`).waitFor({ timeout: 5000 });
      return this.tabs.nth(index).evaluate((tab) => tab.matches(".is-active"));
    });
  }

  /**
   * Selects another tab, until the extension has written that down. It writes nothing while it is restoring tabs, and
   * the last step of that brings up the one that was in front.
   */
  selectAndAwaitSave(machine, index) {
    return eventually("the layout to be written", async () => {
      await this.select(index);
      const tabs = machine.layout().flat().filter((tab) => !tab.editor);
      const latest = tabs.toSorted((a, b) => (a.turn ?? 0) - (b.turn ?? 0)).at(-1);
      return assert.equal(tabs.indexOf(latest), index, JSON.stringify(machine.layout())) ?? true;
    });
  }

  waitForExtension() {
    return this.page.locator(".statusbar-item", { hasText: "persist" }).waitFor();
  }

  async rowMenu(name, item) {
    await this.clickRow(name, "right");
    await this.menu(item);
  }

  async tabMenu(index, item) {
    await this.tabs.nth(index).click({ button: "right", position: { x: 20, y: 10 } });
    await this.menu(item);
  }

  /** With `PICTURES` set to a folder, this saves the window there in both themes, for a person to look at. */
  async picture(name) {
    for (const colorScheme of process.env.PICTURES ? ["light", "dark"] : []) {
      await this.page.emulateMedia({ colorScheme });
      await this.page.locator(colorScheme === "dark" ? ".monaco-workbench.vs-dark" : ".monaco-workbench.vs").waitFor();
      await this.page.screenshot({ path: path.join(process.env.PICTURES, `${name}-${colorScheme}.png`), animations: "disabled" });
    }
  }

  async waitForTabs(count) {
    await eventually(`${count} tabs`, async () => assert.equal(await this.tabs.count(), count) ?? true);
  }

  /** A slow window may be up before it has found its profiles, and until then its terminals are plain shells. */
  waitForProfile(name, isWanted = true) {
    return eventually(`the profile ${name}`, async () => {
      await this.command("Create New Terminal (With Profile)");
      await this.page.getByPlaceholder("Select the terminal profile").waitFor({ timeout: 5000 });
      const isListed = await this.page.locator(".quick-input-list .label-name").getByText(name, { exact: true }).count();
      await this.page.keyboard.press("Escape");
      return isListed > 0 === isWanted;
    });
  }

  async newTerminal(profile) {
    const before = await this.tabs.count();
    await this.command(profile ? "Create New Terminal (With Profile)" : "Terminal: Create New Terminal");
    if (profile) await this.pick(profile);
    await this.waitForTabs(before + 1);
    await this.waitForText(/\S/);
  }

  /** The focused terminal's buffer, scrollback included. */
  text() {
    return this.page.evaluate((selector) => {
      const wrappers = [...globalThis.document.querySelectorAll(selector)];
      const { xterm } = wrappers.find((wrapper) => wrapper.matches(":focus-within")) ?? wrappers[0];
      const buffer = xterm.buffer.active;
      const lines = Array.from({ length: buffer.length }, (_, row) => buffer.getLine(row).translateToString(true));
      return lines.join("\n").trimEnd();
    }, ACTIVE);
  }

  waitForText(pattern) {
    return eventually(String(pattern), async () => {
      const text = await this.text();
      assert.match(text, pattern);
      return text;
    });
  }

  /** Brings up the tab whose text matches, and returns that text. */
  findTab(pattern) {
    const endings = [];
    let turn = 0;
    return eventually(`a tab with ${pattern}`, async () => {
      const count = await this.tabs.count();
      assert.ok(count > 0, "there is no tab");
      const index = turn++ % count;
      // In the middle of the row there may be its Split button.
      await this.tabs.nth(index).click({ position: { x: 20, y: 10 } });
      await this.focus();
      const text = await this.text();
      endings[index] = text.slice(-200);
      assert.ok(pattern.test(text), `the tabs end with ${JSON.stringify(endings)}`);
      return text;
    });
  }

  focus() {
    return this.page.locator(`${ACTIVE} textarea`).evaluateAll((inputs) => {
      const visible = inputs.filter((input) => input.checkVisibility());
      (visible.find((input) => input.matches(":focus")) ?? visible.at(-1))?.focus();
    });
  }

  /** Types a line at the prompt. */
  async enter(line) {
    await this.focus();
    const before = await this.waitForText(/\$$/);
    await this.page.keyboard.type(line);
    // Until the echo comes, this prompt would pass for the next.
    const squeeze = (text) => text.replace(/\s/g, "");
    await eventually("the echo", async () => squeeze((await this.text()).slice(before.length)).includes(squeeze(line)));
    await this.page.keyboard.press("Enter");
  }

  /** The marks beside commands, of the kind `success` or `error`. */
  decorations(kind) {
    return this.page.locator(`${ACTIVE} .terminal-command-decoration.${kind}`);
  }

  async waitForDecorations(expected) {
    await eventually("the decorations", async () => {
      const [success, error] = await Promise.all(["success", "error"].map((kind) => this.decorations(kind).count()));
      return assert.deepEqual({ success, error }, expected) ?? true;
    });
  }

  /** VS Code asks first, and so this never gets its result, unless the command is signed with the tab's nonce. */
  async rerun(decoration) {
    await decoration.click();
    await this.menu("Rerun Command");
  }

  async menu(label) {
    await this.page.getByRole("menuitem", { name: label }).hover();
    await this.page.keyboard.press("Enter");
  }

  notification(text) {
    return this.page.locator(".notification-toast", { hasText: text });
  }

  row(name) {
    const label = this.page.locator(".label-name").getByText(name, { exact: true });
    return this.page.locator(".sidebar .monaco-list-row", { has: label });
  }

  /** By its place: at any refresh the tree may give a row's element to another. */
  async clickRow(name, button = "left") {
    const locate = (row, name) => row.querySelector(".label-name").textContent === name && row.getBoundingClientRect().toJSON();
    const { x, y, height } = await eventually(`the row ${name}`, async () => {
      const place = await this.row(name).evaluate(locate, name);
      return place.height > 0 && place;
    });
    await this.page.mouse.click(x + 100, y + height / 2, { button });
  }

  /** Clicks until the terminal shows `pattern`, since a refresh in mid-click swallows it. */
  openRow(name, pattern) {
    return eventually(`the tab of ${name}`, async () => pattern.test(await this.text()) || this.clickRow(name));
  }
}
