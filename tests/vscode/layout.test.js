// After a reload, a restart of the server or a reboot, the window is as it was left.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { Editor } from "./editor.js";
import { Machine, eventually } from "./machine.js";

const machine = new Machine();
const editor = await Editor.launch();
const { page } = editor;
const shop = () => machine.url("shop");

const PROJECT = [
  ["web", "green", "server", "dev"],
  ["api", "blue", "cloud", "dev"],
  ["db", "yellow", "database", "db"],
  ["queue", "mauve", "inbox", "queue"],
].map(([name, color, icon, group]) => `[[session]]
name = "${name}"
command = "echo ${name} is up; read -r line; exit 3"
color = "${color}"
icon = "${icon}"
group = "${group}"
`);
const MINE = ["┌ bash", "├ bash", "└ bash", "my logs beaker Red", "bash"];
const DECLARED = ["┌ web server Green", "└ api cloud Blue", "db database Yellow", "queue inbox"];
const withActive = (tabs, active) => tabs.map((tab, index) => (index === active ? `${tab} *` : tab));

before(async () => {
  machine.installExtension("../../client/vscode/persist.vsix");
  machine.configure({ "window.dialogStyle": "custom", "persist.startProject": "never" });
  machine.persist("setup", "vscode");
  await machine.startServer();
  // The list of tabs must have room for all, or VS Code scrolls some out of reach.
  await page.setViewportSize({ width: 1200, height: 900 });
  await editor.open(shop());
});

after(() => Promise.all([editor.browser.close(), machine.destroy()]));

async function say(word) {
  await editor.enter(`echo tab ${word}`);
  await editor.waitForText(new RegExp(`^tab ${word}$`, "m"));
}

/** A terminal that VS Code saved before a restart would be looked for by a number that is now another tab's. */
function waitForSavedEditors() {
  const pids = machine.layout().flat().filter((tab) => tab.editor).map((tab) => tab.process.pid);
  return editor.waitForSavedEditors(/cart\.txt.*"mru":\[0/, pids);
}

async function restartServer() {
  await machine.stopServer();
  await machine.startServer();
  await editor.reopen(shop());
}

async function checkWindow(tabs, active) {
  await editor.waitForPanel(withActive(tabs, active));
  await eventually("the editors", async () => assert.deepEqual(await editor.editors(), ["bash *", "cart.txt"]) ?? true);
  await eventually("a session for each", () => assert.equal(machine.sessions().length, tabs.length + 1) ?? true);
  await editor.selectAndAwaitSave(machine, 0);
  for (const [index, text] of [/^tab A$/m, /^tab D$/m, /^tab B$/m, /^tab C$/m, /^(?![^]*tab)[^]*shop \$$/].entries()) {
    await editor.select(index);
    await editor.waitForText(text);
  }
  await page.locator(".editor .xterm").click();
  await editor.waitForText(/^tab E$/m);
}

test("tabs are split, named, coloured and moved", editor.step(async () => {
  await editor.waitForProfile("persist");
  await editor.waitForExtension();
  await editor.newTerminal();
  await say("A");
  await editor.command("Terminal: Split Terminal");
  await editor.waitForTabs(2);
  await say("B");
  await editor.newTerminal();
  await say("C");
  await editor.newTerminal();
  await say("E");
  await editor.command("Terminal: Move Terminal into Editor Area");
  await editor.waitForTabs(3);
  await page.getByRole("treeitem", { name: "src" }).click();
  await page.getByRole("treeitem", { name: "cart.txt" }).dblclick();
  await page.locator(".editor .tab", { hasText: "bash" }).click();

  // This button runs no command, and its tab need not be the active one.
  await editor.select(0);
  await editor.tabs.nth(0).getByRole("button", { name: /^Split/ }).click();
  await editor.waitForTabs(4);
  await editor.select(1);
  await say("D");
  await editor.newTerminal();

  await editor.waitForPanel(["┌ bash", "├ bash", "└ bash", "bash", "bash *"]);
  // A terminal that has just opened takes the focus once more, and that ends the edit.
  await eventually("the tab's name to be edited", async () => {
    await editor.tabMenu(3, "Rename...");
    return page.locator(".tabs-list input").fill("my logs", { timeout: 5000 }).then(() => true);
  });
  await page.keyboard.press("Enter");
  await editor.tabMenu(3, "Change Color...");
  await page.locator(".quick-input-list").getByText("terminal.ansiRed", { exact: true }).click();
  await editor.tabMenu(3, "Change Icon...");
  await page.getByPlaceholder("Search icons").fill("beaker");
  await page.locator(".icon-select-box .codicon-beaker").first().click();
  await editor.tabMenu(3, "Change Color...");
  await page.locator(".quick-input-list").getByText("Reset to default").waitFor();
  await page.keyboard.press("Escape");

  await eventually("the label", () => machine.sessions().some(({ label }) => label === "my logs"));
  await editor.selectAndAwaitSave(machine, 1);
  await editor.waitForPanel(withActive(MINE, 1));
  await waitForSavedEditors();
  await editor.picture("left");
}));

test("all of it is back after a restart of the server", editor.step(async () => {
  await restartServer();
  await editor.waitForPanel(withActive(MINE, 1));
  await editor.picture("restored");
  await checkWindow(MINE, 1);
}));

test("a project's tabs keep their looks over a reload, and an unknown colour is named", editor.step(async () => {
  machine.write("shop/.persist.toml", PROJECT.join("\n"));
  await editor.command("persist: Start Project Sessions");
  await editor.notification('cannot have the colour "mauve" (queue)').waitFor();
  await editor.waitForPanel(withActive([...MINE, ...DECLARED], 8));
  await editor.picture("project");
  await editor.selectAndAwaitSave(machine, 6);
  await editor.waitForSavedTabs();
  await waitForSavedEditors();

  await editor.reopen(shop());

  await checkWindow([...MINE, ...DECLARED], 6);
}));

test("after a reboot the tabs are back, and follow the project's start", editor.step(async () => {
  await editor.selectAndAwaitSave(machine, 5);
  await eventually("the screens on disk", () => machine.sessions().every((session) => machine.isSaved(session)));
  await machine.powerOff();
  machine.configure({ "window.dialogStyle": "custom" });
  await machine.startServer();
  await editor.reopen(shop());
  await checkWindow([...MINE, ...DECLARED], 5);
  await editor.select(5);
  await editor.waitForText(/^Run it again\? \[y\/N\]$/m);
  await editor.picture("rebooted");

  await editor.command("persist: Start Project Sessions");

  await eventually("the tab to have its job", () => machine.status("shop-web").clients === 1);
  await editor.select(5);
  await editor.waitForText(/web is up$/);
  await editor.waitForPanel(withActive([...MINE, ...DECLARED], 5));
}));

test("a tab follows a restart and a rename in the sidebar, and a rename and a kill elsewhere", editor.step(async () => {
  await editor.command("Notifications: Clear All Notifications");
  await page.getByRole("tab", { name: /^persist/ }).click();
  machine.persist("keys", "shop-web", "Enter");
  await editor.select(5);
  await editor.waitForText(/failed: exit code 3\.\nRun it again/);
  await editor.rowMenu("web", "Restart Session");
  await editor.select(5);
  await editor.waitForText(/web is up$/);

  await editor.rowMenu("db", "Rename Session");
  await editor.answer("my db");
  await page.locator(".quick-input-message", { hasText: /^A session name .*'my-db'$/ }).waitFor();
  await editor.picture("bad-name");
  await editor.answer("store");
  await editor.row("store").waitFor();
  machine.persist("rename", "shop-api", "backend");
  await editor.row("backend").waitFor();
  machine.persist("kill", "shop-queue");

  await editor.waitForPanel([...MINE, "┌ web server Green *", "└ backend cloud Blue", "store database Yellow"]);
}));

test("a clear, an unsplit, a join by dragging and a colour's reset last", editor.step(async () => {
  await editor.select(3);
  await editor.command("Terminal: Clear");
  await eventually("the session to hear of it", () => !machine.persist("read", "shop-3").includes("tab C"));
  await editor.tabMenu(3, "Change Color...");
  await page.locator(".quick-input-list").getByText("Reset to default").click();
  await editor.tabMenu(1, "Unsplit Terminal");
  await eventually("the unsplit", () => machine.layout()[0].length === 2);
  await editor.select(2);
  await editor.tabs.nth(6).dragTo(page.locator(".panel .terminal-wrapper.active"), { targetPosition: { x: 500, y: 100 } });
  const tabs = ["┌ bash", "└ bash", "┌ my logs beaker", "└ store database Yellow", "bash", "┌ web server Green", "└ backend cloud Blue", "bash"];
  await eventually("the join", () => machine.layout().filter((group) => group.length === 2).length === 3);
  await editor.selectAndAwaitSave(machine, 2);
  await editor.waitForPanel(withActive(tabs, 2));

  await restartServer();

  await editor.waitForPanel(withActive(tabs, 2));
  await editor.select(2);
  assert.doesNotMatch(await editor.waitForText(/\$$/), /tab C/);
  assert.match(machine.persist("read", "shop-3", "--all"), /^tab C$/m);
}));
