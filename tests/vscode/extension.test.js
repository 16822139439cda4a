// The terminal profile with the extension, and then the extension itself.

import assert from "node:assert/strict";
import fs from "node:fs";
import { after, before, test } from "node:test";
import { Editor } from "./editor.js";
import { DATA, Machine, eventually } from "./machine.js";
import { testSurvival } from "./survival.js";

const machine = new Machine();
const editor = await Editor.launch();
const { page } = editor;
const names = () => machine.sessions().map(({ name }) => name);

const PROJECT = `
[[session]]
name = "server"
command = "echo listening; sleep 600"
color = "green"
icon = "server"
group = "dev"

[[session]]
name = "shell"
group = "dev"
`;

before(async () => {
  fs.cpSync("probe", `${machine.home}/${DATA}/extensions/probe`, { recursive: true });
  machine.installExtension("../../client/vscode/persist.vsix");
  machine.configure({ "window.dialogStyle": "custom" });
  machine.write("shop/.persist.toml", PROJECT);
  // Before the server starts, which is when it reads how much scrollback to keep.
  machine.persist("setup", "vscode");
  await machine.startServer();
  await editor.open(machine.url("shop"));
});

after(() => Promise.all([editor.browser.close(), machine.destroy()]));

test("a project file is offered, and nothing starts unasked", editor.step(async () => {
  await editor.notification("Start the sessions that shop declares? server, shell").waitFor();
  assert.deepEqual(names(), []);
  fs.rmSync(`${machine.home}/shop/.persist.toml`);
}));

test("the empty sidebar sets up this editor's profile, and the status bar shows health", editor.step(async () => {
  await page.getByRole("tab", { name: /^persist/ }).click();
  await page.getByRole("button", { name: "Set Up the Terminal Profile" }).click();
  await editor.notification("Machine/settings.json: already set up").waitFor();
  await page.locator(".statusbar-item", { hasText: "persist" }).locator(".codicon-pass, .codicon-warning").waitFor();
  await editor.command("Notifications: Clear All Notifications");
}));

testSurvival(machine, editor, async () => {});

test("killing an idle tab ends its session, and a busy one's is a click away", editor.step(async () => {
  await editor.command("Terminal: Kill the Active Terminal Instance");
  await eventually("the idle session to go", () => !names().includes("shop-3"));

  await editor.row("shop-2").getByText("detached · echo second job; sleep 600").waitFor();
  await editor.openRow("shop-2", /^second job$/m);
  await editor.openRow("shop-1", /^first job$/m);
  assert.equal(await editor.tabs.count(), 2);
}));

/** `prelude` runs before the persist of VS Code's own terminal. */
async function checkLateTerminalIsClosed(prelude) {
  const file = `${DATA}/Machine/settings.json`;
  const settings = fs.readFileSync(`${machine.home}/${file}`, "utf8");
  /** A persist that waits until the test lets it go. */
  const held = (name, prelude = "") => {
    fs.rmSync(`${machine.home}/${name}.go`, { force: true });
    machine.write(name, `#!/bin/sh\nuntil [ -e ~/${name}.go ]; do sleep 0.1; done\n${prelude}\nexec ${machine.program} "$@"\n`);
    fs.chmodSync(`${machine.home}/${name}`, 0o755);
    return `${machine.home}/${name}`;
  };
  await machine.stopServer();
  const profile = { path: held("profile", prelude), args: ["shell"], env: { PERSIST_WORKSPACE: "${workspaceFolder}" } };
  const slow = { "persist.path": held("extension"), "terminal.integrated.profiles.linux": { persist: profile } };
  machine.write(file, JSON.stringify({ ...JSON.parse(settings), ...slow }));
  await machine.startServer();
  await editor.reopen(machine.url("shop"));
  await editor.waitForTabs(1);
  machine.write("extension.go", "");
  await editor.waitForTabs(3);
  await eventually("the old shells' tabs", () => machine.sessions().every(({ clients }) => clients === 1));

  machine.write("profile.go", "");

  await editor.waitForTabs(2);
  await eventually("its shell to go", () => names().join() === "shop-1,shop-2");
}

// One that starts behind the restored tabs passes for a program's too, but that order cannot be forced.
test("a terminal that VS Code starts too late is closed, even if it passes for a program's", editor.step(() => checkLateTerminalIsClosed("unset PERSIST_WORKSPACE")));

test("a terminal that VS Code starts too late for an old shell is closed", editor.step(() => checkLateTerminalIsClosed("")));

test("the sidebar follows a session started from the command line", editor.step(async () => {
  machine.persist("new", "build", "--", "sleep", "600");
  // Any refresh of the tree takes a tooltip away.
  await eventually("the tooltip", async () => {
    await page.mouse.move(600, 200);
    await editor.row("build").getByText("detached · sleep 600").hover();
    await page.locator(".monaco-hover", { hasText: `Process: ${machine.status("build").pid}` }).waitFor({ timeout: 5000 });
    return true;
  });

  machine.persist("stop", "build");
  await editor.row("build").getByText("stopped").waitFor();
}));

test("a session's menu restarts, associates, renames and kills it", editor.step(async () => {
  const choose = (name, item) => editor.rowMenu(name, item);
  await choose("build", "Restart Session");
  await editor.row("build").getByText("detached").waitFor();
  const { pid } = machine.status("build");
  await choose("build", "Restart Session");
  const question = page.locator(".monaco-dialog-box", { hasText: "This ends sleep 600" });
  await question.waitFor();
  await editor.picture("restart");
  await question.getByRole("button", { name: "Cancel" }).click();
  assert.equal(machine.status("build").pid, pid);
  await choose("build", "Associate with This Workspace");
  await editor.row("home").waitFor({ state: "detached" });
  assert.equal(machine.status("build").workspace, `${machine.home}/shop`);
  await choose("build", "Rename Session");
  await editor.answer("made");
  await choose("made", "Kill Session");
  await page.locator(".monaco-dialog-box").getByRole("button", { name: "Kill" }).click();
  await editor.row("made").waitFor({ state: "detached" });
}));

test("the palette makes, disowns, stops and prunes a session, and shows logs", editor.step(async () => {
  await editor.command("persist: New Session");
  await page.getByPlaceholder("Letters, digits").waitFor();
  await editor.answer("extra");
  await editor.row("extra").getByText("1 client").waitFor();

  const refusal = editor.notification("starting at boot needs a systemd user manager");
  const effects = {
    "Start at Boot": () => refusal.isVisible(),
    "Detach from Its Workspace": () => machine.status("extra").workspace === "",
    "Stop Session": () => machine.status("extra").state === "stopped",
  };
  for (const [title, holds] of Object.entries(effects)) {
    await editor.command(`persist: ${title}`);
    await page.getByPlaceholder("Which session?").waitFor();
    await editor.pick("extra");
    await eventually(title, holds);
  }
  await editor.command("persist: Prune Sessions");
  await page.locator(".monaco-dialog-box", { hasText: "extra" }).getByRole("button", { name: "Prune" }).click();
  await editor.row("extra").waitFor({ state: "detached" });

  await editor.command("persist: Show Logs");
  await editor.waitForText(/extra: stopped/);
  await editor.command("Notifications: Clear All Notifications");
}));

test("a detached session that asks, or fails, says so with a way to it", editor.step(async () => {
  const ask = String.raw`printf '\033]9;[allow](command:x)?\007go on? '; read -r answer`;
  machine.run("persist", ["new", "agent", "--", "sh", "-c", ask], "shop");
  await editor.row("agent").locator(".codicon-bell-dot").waitFor();
  await editor.notification("agent says: [allow] (command:x)?").getByRole("button", { name: "Open" }).click();
  await editor.waitForText(/^go on\?/);

  machine.run("persist", ["new", "deploy", "--", "sh", "-c", "echo no route; exit 3"], "shop");
  await editor.notification("deploy failed: exit code 3").getByRole("button", { name: "Open" }).click();
  await editor.waitForText(/^no route$[^]*Run it again/m);
}));

test("another extension creates, sends, reads, lists and hears events", editor.step(async () => {
  await editor.command("Use the persist API");
  await editor.notification("probe exited: hello --there").waitFor();
}));

test("an untrusted project starts nothing, and once trusted opens its splits", editor.step(async () => {
  machine.write("blog/.persist.toml", PROJECT);
  machine.configure({ "persist.startProject": "always", "window.dialogStyle": "custom" });
  await machine.stopServer();
  await machine.startServer({ askForTrust: true });
  await editor.open(machine.url("blog"));
  await page.locator(".statusbar-item", { hasText: "persist" }).waitFor();
  await editor.command("persist: Start Project Sessions");
  await editor.notification("only in a trusted workspace").waitFor();
  assert.ok(!names().some((name) => name.startsWith("blog")));

  await editor.command("Workspaces: Manage Workspace Trust");
  await page.getByRole("button", { name: /^Trust/ }).first().click();
  await page.getByText("You trust this folder").waitFor();
  await page.locator(".monaco-modal-editor-block").getByRole("button", { name: /^Close/ }).first().click();

  await eventually("two panes", async () => (await page.locator(".terminal-split-pane:visible").count()) === 2);
  const icon = editor.tabs.filter({ hasText: "server" }).locator(".codicon-server");
  assert.equal(await icon.evaluate((element) => globalThis.getComputedStyle(element).color), "rgb(13, 188, 121)");
  await editor.enter("false");
  await editor.waitForDecorations({ success: 0, error: 1 });
}));

test("without the command the sidebar says so", editor.step(async () => {
  await page.getByRole("tab", { name: /^persist/ }).click();
  await editor.row("server").waitFor();
  machine.write(`${DATA}/Machine/settings.json`, JSON.stringify({ "persist.path": "/nowhere/persist" }));
  await page.getByText("The persist command was not found on this machine").waitFor();
}));
