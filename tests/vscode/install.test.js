// A release's extension on a server that has nothing of persist's.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { after, before, test } from "node:test";
import { Editor } from "./editor.js";
import { DATA, Machine, eventually } from "./machine.js";

const machine = new Machine({ hasPersist: false });
const editor = await Editor.launch();
const { page } = editor;

before(async () => {
  machine.installExtension(process.env.PERSIST_RELEASE_VSIX);
  await machine.startServer();
  await editor.open(machine.url("shop"));
});

after(() => Promise.all([editor.browser.close(), machine.destroy()]));

test("one button installs persist, and a new tab is then a session", editor.step(async () => {
  const button = page.locator(".notification-toast").getByRole("button", { name: "Install persist" });
  await button.waitFor();
  assert.equal(fs.existsSync(machine.program), false);
  await editor.picture("install");
  await button.click();

  await eventually("the profile", () => machine.read(`${DATA}/Machine/settings.json`).includes(machine.program));
  await editor.waitForProfile("persist");
  await editor.newTerminal();
  await editor.enter("echo kept $((6 * 7)); sleep 600");
  await eventually("the job", () => machine.sessions().some(({ foreground }) => foreground === "sleep"));
}));

test("the tab comes back after the extension's folder has gone", editor.step(async () => {
  const [{ pid }] = machine.sessions();
  await machine.stopServer();
  fs.rmSync(path.join(machine.home, DATA, "extensions"), { recursive: true });
  await machine.startServer();
  await editor.reopen(machine.url("shop"));

  await editor.findTab(/^kept 42$/m);
  assert.deepEqual(machine.sessions().map((session) => [session.pid, session.clients]), [[pid, 1]]);
}));
