// What the terminal profile promises, with or without the extension.

import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually } from "./machine.js";

const count = (text, line) => text.split("\n").filter((shown) => shown === line).length;

/** `comeBack` does whatever the user must, after a restart, to have two tabs again. */
export function testSurvival(machine, editor, comeBack) {
  let pids;

  async function checkBothTabs() {
    const expected = [["shop-1", pids[0], 1, "sleep"], ["shop-2", pids[1], 1, "sleep"]];
    await eventually("two sessions in two tabs", async () => {
      const sessions = machine.sessions().map(({ name, pid, clients, foreground }) => [name, pid, clients, foreground]);
      return assert.deepEqual([sessions, await editor.tabs.count()], [expected, 2]) ?? true;
    });
    const first = await editor.findTab(/^first job$/m);
    assert.deepEqual([count(first, "1"), count(first, "300"), count(first, "from bashrc")], [1, 1, 1], first);
    await editor.waitForDecorations({ success: 1, error: 1 });
    assert.equal(count(await editor.findTab(/^second job$/m), "second job"), 1);
    await editor.waitForDecorations({ success: 1, error: 0 });
  }

  test("two tabs are two sessions, with decorations and titles", editor.step(async () => {
    await editor.waitForProfile("persist");
    await editor.newTerminal();
    // VS Code relaunches a tab that opened before its git extension had a say, unless it has been typed in.
    await eventually("git's variables", () => machine.variables("shop-1").includes("GIT_ASKPASS="));
    await editor.enter("seq 300");
    await editor.enter("false");
    await editor.enter("echo from $RC");
    await editor.enter("echo first job; sleep 600");
    await editor.newTerminal();
    await editor.enter("cd src");
    await editor.enter("echo second job; sleep 600");
    await eventually("the titles", async () => (await editor.tabs.filter({ hasText: "sleep" }).count()) === 2);
    pids = machine.sessions().map(({ pid }) => pid);
    await checkBothTabs();
  }));

  test("both are back after a reload", editor.step(async () => {
    await editor.waitForSavedTabs();
    await editor.reopen(machine.url("shop"));
    await checkBothTabs();
  }));

  test("both are back after a restart of the server", editor.step(async () => {
    await machine.stopServer();
    await machine.startServer();
    await editor.reopen(machine.url("shop"));
    await comeBack();
    await checkBothTabs();
  }));

  test("a command from before the restart reruns without a question", editor.step(async () => {
    await editor.findTab(/^first job$/m);
    await editor.page.keyboard.press("Control+C");
    await editor.waitForText(/\$$/);
    await editor.rerun(editor.decorations("success"));
    await eventually("a second run", async () => count(await editor.text(), "from bashrc") === 2);
  }));

  test("the old shell opens a file in the new window", editor.step(async () => {
    await editor.enter("code-server src/cart.txt");
    await editor.page.locator(".editor .tab", { hasText: "cart.txt" }).waitFor();
    await editor.page.locator(".editor .monaco-editor.focused").waitFor();
  }));

  test("git in the old shell asks for credentials in the new window", editor.step(async () => {
    await editor.enter("echo url=https://me@git.invalid | git credential fill");
    await editor.page.getByPlaceholder("Password").fill("sesame");
    await editor.page.keyboard.press("Enter");
    await editor.waitForText(/^password=sesame$/m);
  }));

  test("a split opens in the shell's directory, and untouched leaves nothing", editor.step(async () => {
    await editor.findTab(/^second job$/m);
    await editor.command("Terminal: Split Terminal");
    await editor.waitForText(/^src \$$/);
    assert.equal(machine.status("shop-3").cwd, `${machine.home}/shop/src`);
    await editor.command("Terminal: Kill the Active Terminal Instance");
    await eventually("the session to go", () => machine.sessions().length === 2);
  }));

  test("a killed tab's job goes on, and a new terminal is a new one", editor.step(async () => {
    await editor.findTab(/^second job$/m);
    await editor.command("Terminal: Kill the Active Terminal Instance");
    await eventually("the hang-up", () => machine.status("shop-2").clients === 0);
    await editor.newTerminal();
    await editor.enter("echo $PERSIST_SESSION");
    await editor.waitForText(/^shop-3$/m);
    assert.equal(machine.status("shop-2").foreground, "sleep");
  }));
}
