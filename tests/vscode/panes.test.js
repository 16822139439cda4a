// The panes of a tmux window are native splits.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { Editor } from "./editor.js";
import { Machine, eventually } from "./machine.js";

const machine = new Machine();
const editor = await Editor.launch();
const { page } = editor;
const tmux = (...args) => machine.run("persist", ["tmux", ...args], "shop").trim();
const TEAM = ["┌ bash *", "├ tester Blue", "└ reviewer Yellow"];

before(async () => {
  machine.installExtension("../../client/vscode/persist.vsix");
  machine.persist("setup", "vscode");
  machine.persist("tmux", "enable", "--sessions");
  // The calls with which Claude Code starts a teammate.
  machine.write("shop/hire", String.raw`pane=$(tmux split-window -d -t "$3" -h -P -F '#{pane_id}' -- cat)
    tmux set-option -p -t $pane pane-border-style fg=$2
    tmux select-pane -t $pane -T $1
    tmux respawn-pane -k -t $pane "echo I am the $1; read -r line"
    echo $pane | tee ~/$1`);
  await machine.startServer();
  await editor.open(machine.url("shop"));
  await editor.waitForProfile("persist");
  await editor.waitForExtension();
});

after(() => Promise.all([editor.browser.close(), machine.destroy()]));

const paneOf = (name) => machine.read(name).trim();

test("a program in a tab splits its window, and the panes appear beside it with their titles and colours", editor.step(async () => {
  await editor.newTerminal();
  await eventually("git's variables", () => machine.variables("shop-1").includes("GIT_ASKPASS="));

  await editor.enter("sh hire reviewer colour208 $(sh hire tester blue $TMUX_PANE)");

  await editor.waitForPanel(TEAM);
  await editor.waitForText(/sh hire/);
  await editor.select(2);
  await editor.waitForText(/I am the reviewer$/);
  await page.getByRole("tab", { name: /^persist/ }).click();
  await editor.row("tester").waitFor();
  await editor.picture("team");
}));

test("a pane follows its title, its colour and the selection, and the user's file keeps the focus", editor.step(async () => {
  await editor.select(0);
  tmux("select-pane", "-t", paneOf("tester"));
  await editor.waitForPanel(["┌ bash", "├ tester Blue *", "└ reviewer Yellow"]);
  await editor.select(0);
  await editor.enter("code-server src/cart.txt");
  const file = page.locator(".editor .monaco-editor.focused");
  await file.waitFor();
  await page.keyboard.type("mine");

  tmux("select-pane", "-t", paneOf("tester"), "-T", "coder");
  tmux("set-option", "-p", "-t", paneOf("tester"), "pane-border-style", "fg=#10c020");

  await editor.waitForPanel(["┌ bash *", "├ coder Green", "└ reviewer Yellow"]);
  await file.waitFor();
}));

test("a pane goes when it ends, and one whose tab was killed stays away", editor.step(async () => {
  tmux("send-keys", "-t", paneOf("tester"), "Enter");
  await editor.waitForPanel(["┌ bash *", "└ reviewer Yellow"]);
  await editor.select(1);
  await editor.command("Terminal: Kill the Active Terminal Instance");
  await editor.waitForTabs(1);
  await eventually("the layout to be written", () => machine.layout().flat().length === 1);
  await editor.reopen(machine.url("shop"));

  await editor.enter("sh hire writer red $TMUX_PANE");

  await editor.waitForPanel(["┌ bash *", "└ writer Red"]);
  tmux("kill-pane", "-t", paneOf("writer"));
  await editor.waitForPanel(["bash *"]);
}));

test("another window opens from the sidebar as a split group, which is back after a restart", editor.step(async () => {
  tmux("new-session", "-d", "-s", "jobs", "sleep 600", ";", "select-pane", "-T", "web");
  tmux("split-window", "-t", "jobs", "sleep 600", ";", "select-pane", "-T", "db", "-P", "fg=magenta");
  await editor.row("db").waitFor();
  assert.equal(await editor.tabs.count(), 1);

  await editor.clickRow("jobs:0");

  const tabs = ["bash", "┌ web", "└ db Magenta *"];
  await editor.waitForPanel(tabs);
  await editor.picture("window");
  await eventually("the layout to be written", () => machine.layout()[1][1].turn);
  await machine.stopServer();
  await machine.startServer();
  await editor.reopen(machine.url("shop"));
  await editor.waitForPanel(tabs);
}));

test("a window in the editor area is split there", editor.step(async () => {
  await editor.selectAndAwaitSave(machine, 0);
  await editor.command("Terminal: Move Terminal into Editor Area");
  await eventually("the move", () => machine.layout().flat().some((tab) => tab.editor));

  machine.persist("send", "shop-1", "sh hire helper cyan $TMUX_PANE", "--enter");

  await page.locator(".editor-group-container").nth(1).locator(".tab", { hasText: "helper" }).waitFor();
  await editor.waitForText(/sh hire helper/);
  await editor.waitForTabs(2);
}));
