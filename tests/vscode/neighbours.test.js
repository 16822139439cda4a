// Other extensions type into tabs, and open terminals for themselves.

import assert from "node:assert/strict";
import fs from "node:fs";
import { after, before, describe, test } from "node:test";
import { Editor } from "./editor.js";
import { DATA, Machine, eventually } from "./machine.js";

for (const withExtension of [false, true]) {
  describe(`${withExtension ? "with" : "without"} persist's extension`, async () => {
    const machine = new Machine();
    const editor = await Editor.launch();
    const { page } = editor;
    const read = (file) => fs.readFileSync(`${machine.home}/shop/${file}`, "utf8");

    // `executeCommand` waits up to 5 s for a prompt and has no event for giving up, so this watches the window send it.
    let executed = 0;
    page.on("websocket", (socket) =>
      socket.on("framesent", ({ payload }) => (executed += /\$input[^]*\. \.venv/.test(payload.toString()) ? 1 : 0)),
    );
    async function activating(count, action) {
      const before = executed;
      await action();
      await eventually("the activation", () => executed >= before + count);
    }

    /** What the user types comes after whatever was sent, so the job has had it all. */
    let typed = "";
    async function checkJobGotOnlyTyping() {
      await editor.findTab(/^the job$/m);
      await page.keyboard.type("mine\n", { delay: 20 });
      typed += "mine\n";
      await eventually("the job to get something, or to end", () => read("got").length >= typed.length || machine.status("shop-1").foreground !== "cat");
      assert.deepEqual([read("got"), machine.status("shop-1").foreground], [typed, "cat"]);
    }

    /** With `hideOnStartup`, VS Code starts no terminal by itself. */
    async function restart() {
      await machine.stopServer();
      await machine.startServer();
      await editor.open(machine.url("shop"));
    }

    before(async () => {
      fs.cpSync("neighbour", `${machine.home}/${DATA}/extensions/neighbour`, { recursive: true });
      if (withExtension) machine.installExtension("../../client/vscode/persist.vsix");
      // A tab that opens before the git extension has started is not told of its socket.
      machine.configure({ "terminal.integrated.hideOnStartup": "whenEmpty", "git.enabled": withExtension });
      machine.write("shop/.venv/bin/activate", "export VIRTUAL_ENV=venv\n");
      machine.write("shop/snippet.txt", "echo $PERSIST_SESSION >selection\n");
      machine.persist("setup", "vscode");
      await machine.startServer();
      await editor.open(machine.url("shop"));
    });

    after(() => Promise.all([editor.browser.close(), machine.destroy()]));

    test("a fresh shell gets its venv", editor.step(async () => {
      await editor.waitForProfile("persist");
      await editor.newTerminal();
      await editor.waitForText(/\$ +\. \.venv\/bin\/activate\n.*\$$/);
      await editor.enter("echo in $VIRTUAL_ENV");
      await editor.waitForText(/^in venv$/m);
      await editor.enter("echo the job; cat >got");
      await editor.waitForText(/^the job$/m);
    }));

    test("a reload sends the job nothing, whatever the line", editor.step(async () => {
      machine.configure({ "terminal.integrated.hideOnStartup": "whenEmpty" });
      machine.write("shop/greeting", "echo hello");
      await activating(1, () => editor.reopen(machine.url("shop")));
      fs.rmSync(`${machine.home}/shop/greeting`);
      await checkJobGotOnlyTyping();
    }));

    test("nor does a reload after a lost connection, which leaves the old extensions running", editor.step(async () => {
      machine.write("shop/greeting", "echo hello again");
      await page.evaluate(() => (globalThis.WebSocket.prototype.send = () => undefined));
      await activating(1, () => editor.reopen(machine.url("shop")));
      fs.rmSync(`${machine.home}/shop/greeting`);
      await checkJobGotOnlyTyping();
    }));

    test("a reopened tab sends the job nothing, and a killed one stays away", editor.step(async () => {
      await editor.newTerminal();
      await editor.waitForText(/\$ +\. \.venv\/bin\/activate\n.*\$$/);
      await editor.enter("cat >killed");
      await eventually("the second job", () => machine.status("shop-2").foreground === "cat");
      const [client] = machine.status("shop-2").client_pids;
      await editor.command("Terminal: Kill the Active Terminal Instance");
      await eventually("the tab's process to end", () => !fs.existsSync(`/proc/${client}`));

      await activating(1, async () => {
        await restart();
        if (!withExtension) await editor.newTerminal();
      });

      await checkJobGotOnlyTyping();
      assert.equal(machine.status("shop-2").clients, 0);
    }));

    test("a terminal that a program opens adopts nothing", editor.step(async () => {
      machine.configure({ "terminal.integrated.hideOnStartup": "whenEmpty", "persist.reopenTabs": false });
      await restart();
      const check = async (file) => {
        assert.doesNotMatch(await eventually(`the file ${file}`, () => read(file)), /^shop-[12]\b/);
        assert.deepEqual([read("got"), read("killed"), machine.status("shop-1").clients], [typed, "", 0]);
      };

      await page.getByRole("treeitem", { name: "snippet.txt" }).click();
      await page.locator(".editor .view-line", { hasText: "selection" }).waitFor();
      await editor.command("Terminal: Run Selected Text In Active Terminal");
      await check("selection");
      const actions = { copilot: "as Copilot", hidden: "hidden", atOnce: "at once", atPrompt: "at the prompt" };
      for (const [file, title] of Object.entries(actions)) {
        await editor.command(`Run ${title}`);
        await check(file);
      }
      assert.match(read("atPrompt"), / venv$/m);
      if (withExtension) {
        await editor.command("Run nothing");
        await eventually("a sixth program's shell", () => machine.sessions().filter(({ tags }) => tags.tab === "program").length === 6);
      }

      await activating(1, () => editor.newTerminal());
      await checkJobGotOnlyTyping();
    }));

    test("nor is it adopted, and the user's tab returns despite a mistake in config.toml", editor.step(async () => {
      const names = machine.sessions().map(({ name }) => name);
      machine.configure({ "terminal.integrated.hideOnStartup": "whenEmpty" });
      machine.write(".config/persist/config.toml", "histroy_lines = 1\n");
      await restart();
      await (withExtension ? editor.waitForTabs(1) : editor.newTerminal());
      await editor.findTab(/^the job$/m);
      fs.rmSync(`${machine.home}/.config/persist/config.toml`);

      await editor.newTerminal();

      const attached = await eventually("two tabs", () => {
        const attached = machine.sessions().filter(({ clients }) => clients > 0);
        return attached.length >= 2 && attached.map(({ name }) => name);
      });
      assert.deepEqual(attached.filter((name) => names.includes(name)), ["shop-1"]);
    }));

    if (withExtension) {
      test("an earlier set-up is noticed, and mended with a click", editor.step(async () => {
        const file = `${DATA}/Machine/settings.json`;
        const settings = () => fs.readFileSync(`${machine.home}/${file}`, "utf8");
        machine.write(file, JSON.stringify({ ...JSON.parse(settings()), "chat.tools.terminal.terminalProfile.linux": undefined }));
        await editor.open(machine.url("shop"));

        await editor.notification("must be set up again").getByRole("button", { name: "Set Up Again" }).click();

        await eventually("Copilot's profile", () => settings().includes("chat.tools"));
      }));
    }
  });
}
