// Search, the settings view, and what the extension tells the user unasked.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { Editor } from "./editor.js";
import { DATA, Machine, eventually } from "./machine.js";

const machine = new Machine();
const editor = await Editor.launch();
const { page } = editor;
const badge = page.getByRole("tab", { name: /^persist/ }).locator(".badge-content");

before(async () => {
  machine.installExtension("../../client/vscode/persist.vsix");
  machine.persist("setup", "vscode");
  await machine.startServer();
  await editor.open(machine.url("shop"));
  await editor.waitForExtension();
});

after(() => Promise.all([editor.browser.close(), machine.destroy()]));

test("the palette searches every log, and shows a hit among its neighbours", editor.step(async () => {
  machine.run("persist", ["new", "train", "--", "sh", "-c", "seq 2000; echo 'CUDA error (oom)'; seq 3000 4000"], "shop");
  machine.persist("wait", "train", "--exit");
  await editor.command("persist: Search Sessions");
  await page.getByPlaceholder("Text that any session").fill("cuda error (");
  const hit = page.locator(".quick-input-list .monaco-list-row", { hasText: /CUDA error \(oom\).*train/ });
  await hit.waitFor();
  await editor.picture("search");
  await hit.click();

  const log = page.locator('.editor .monaco-editor[data-uri^="persist-log"]');
  await eventually("the lines around it", async () => {
    const lines = (await log.locator(".view-line").allInnerTexts()).map((line) => line.replace(/\s/g, " "));
    return ["2000", "CUDA error (oom)", "3000"].every((line) => lines.includes(line));
  });
  await editor.picture("hit");
  await page.keyboard.type("x");
  await page.getByText("Cannot edit in read-only editor").first().waitFor();
  machine.persist("kill", "train");
}));

// The suite `agents` shows that the real Claude Code writes these files.
test("a hit in an agent's conversation opens among its messages", editor.step(async () => {
  const id = "e8819737-6b0d-422b-9bed-90d9e53d97cf";
  const said = ["first question", "a column is missing", "second question", "a column is missing", "last words"];
  const line = (content, second) => JSON.stringify({ type: "user", timestamp: `2027-01-01T10:00:0${second}.000Z`, message: { content } });
  machine.write(`.claude/projects/shop/${id}.jsonl`, said.map(line).join("\n"));
  machine.write("claude", String.raw`mkdir ~/.claude/sessions
    printf '{"procStart":"%s","sessionId":"${id}"}' "$(cut -d' ' -f22 /proc/$$/stat)" > ~/.claude/sessions/$$.json
    persist report idle; read -r`);
  machine.persist("new", "coder", "--", "bash", `${machine.home}/claude`);
  await eventually("its conversation", () => machine.status("coder").conversations.length > 0);

  await editor.command("persist: Search Sessions");
  await page.getByPlaceholder("Text that any session").fill("column is");
  await page.locator(".quick-input-list .monaco-list-row", { hasText: "coder · conversation" }).first().click();

  await page.locator(".editor .view-line", { hasText: /last\swords/ }).waitFor();
  await page.locator(".statusbar-item", { hasText: "Ln 4," }).waitFor();
  machine.persist("kill", "coder");
}));

test("agents' states show, those that want the user come first, and done stands out until it is looked at", editor.step(async () => {
  const start = (name, script) => machine.run("persist", ["new", name, "--", "bash", "-c", script], "shop");
  const order = () => page.getByRole("tree", { name: "Sessions" }).locator('[aria-level="2"] .label-name').allInnerTexts();
  const waitForOrder = (names) => eventually("the order", async () => assert.deepEqual(await order(), names) ?? true);
  await page.getByRole("tab", { name: /^persist/ }).click();
  start("a-pager", "stty raw; read -r");
  start("b-train", "persist report working; sleep 600");
  start("c-tests", "while persist report done '61 passed'; read -r; do persist report working; until rm go; do sleep 0.1; done 2>&-; done");
  start("d-deploy", "persist report blocked --kind permission 'approve: make deploy'; sleep 600");
  const isNews = (count) => eventually("the mark", async () => (await editor.row("c-tests").locator(".codicon-pass-filled").count()) === count);
  await eventually("the pager to read its terminal", () => machine.status("a-pager").waiting);

  await editor.row("b-train").getByText("working ·").waitFor();
  await editor.row("c-tests").getByText("done · 61 passed").waitFor();
  await editor.row("d-deploy").getByText("needs permission · approve: make deploy").waitFor();
  await editor.notification("d-deploy asks: approve: make deploy").waitFor();
  await waitForOrder(["d-deploy", "c-tests", "a-pager", "b-train"]);
  await isNews(1);
  await badge.getByText("2").waitFor();
  await editor.picture("agents");
  assert.equal(await editor.notification("a-pager").count(), 0);

  await editor.clickRow("c-tests");
  await waitForOrder(["d-deploy", "a-pager", "b-train", "c-tests"]);
  // Its next turn ends while its tab is open, behind another.
  await eventually("its tab", () => machine.status("c-tests").clients === 1);
  await editor.clickRow("b-train");
  await editor.waitForPanel(["c-tests", "b-train *"]);
  machine.persist("keys", "c-tests", "Enter");
  await editor.row("c-tests").getByText("working ·").waitFor();
  machine.write("shop/go", "");
  await isNews(1);
  await editor.select(0);
  await isNews(0);

  ["a-pager", "b-train", "c-tests", "d-deploy"].forEach((name) => machine.persist("kill", name));
  await editor.command("Notifications: Clear All Notifications");
}));

test("the settings view changes config.toml, follows it, and serves the web page", editor.step(async () => {
  const file = ".config/persist/config.toml";
  machine.write(file, "log_size = '1M' # Small.\n");
  await page.setViewportSize({ width: 1200, height: 1400 });
  await editor.command("persist: Open Settings");
  await editor.clickRow("Health");
  await editor.row("History survives a reboot").waitFor();
  await editor.row("Log of a session").getByText("1M").waitFor();

  await editor.clickRow("Log of a session");
  await editor.answer("lots");
  await page.locator(".quick-input-message", { hasText: '"lots" is not a size' }).waitFor();
  await editor.picture("settings");
  await editor.answer("2G");
  await editor.row("Log of a session").getByText("2G").waitFor();
  assert.equal(machine.read(file), 'log_size = "2G" # Small.\n');
  machine.persist("config", "set", "history_lines", "777");
  await editor.row("Scrollback").getByText("777").waitFor();

  await editor.clickRow("Start serving");
  await editor.row("Show the link").getByText("127.0.0.1:7690").waitFor();
  await editor.clickRow("Show the link");
  await editor.waitForText(/#token=/);
  await editor.picture("web");
  // Until the terminal has the focus, Enter would go to the row.
  await page.locator(".editor .xterm-helper-textarea").press("Enter");
  await page.getByRole("tab", { name: "persist web link" }).waitFor({ state: "detached" });
  await editor.clickRow("Stop serving");
  await editor.row("Start serving").waitFor();

  await editor.clickRow("Open config.toml");
  await page.getByRole("tab", { name: "config.toml" }).waitFor();
}));

test("the settings view sets up notifications", editor.step(async () => {
  const server = await machine.startNtfy();
  await editor.clickRow("Away after");
  await editor.answer("2m");
  await editor.row("Away after").getByText("120s").waitFor();
  assert.match(machine.read(".config/persist/config.toml"), /^\[notify\]\naway_after = "2m"$/m);

  await editor.clickRow("Phone");
  await editor.waitForQuestion("What goes to your phone");
  await editor.pick("Questions, with Yes and No buttons");
  await editor.waitForQuestion("The ntfy server");
  // As one does to copy the address from somewhere.
  await page.locator(".editor .view-lines").click({ position: { x: 10, y: 90 } });
  await page.locator(".editor .monaco-editor.focused").waitFor();
  await editor.answer(server);

  await editor.row("Phone").getByText(`with questions · ${server}`).waitFor();
  const topic = JSON.parse(machine.persist("setup", "phone", "--print", "--json")).topic_url;
  await editor.waitForText(new RegExp(topic));
  assert.match(await (await fetch(`${topic}/json?poll=1`)).text(), /"event":"message"/);
  await editor.picture("phone");
  await editor.clickRow("Turn the phone off");
  await editor.row("Phone").getByText("off", { exact: true }).waitFor();
  await page.setViewportSize({ width: 1200, height: 720 });
}));

test("the settings view pairs machines, and the sidebar follows the other one's agent", editor.step(async () => {
  const far = new Machine();
  try {
    far.persist("new", "relay", "--", "persist", "relay", "--listen", "127.0.0.1:0");
    far.persist("wait", "relay", "--match", "http:.*\\d\\n");
    const [relay] = far.persist("read", "relay").match(/http:\S+/);
    far.persist("remote", "enable", "--relay", relay);
    await page.setViewportSize({ width: 1200, height: 2000 });

    await editor.clickRow("Gateway");
    await editor.answer(relay);
    await editor.row("Gateway").getByText(`online · ${relay}`).waitFor();
    await editor.clickRow("Join a machine");
    await editor.waitForQuestion("The ticket");
    await editor.answer(far.persist("remote", "invite").trim());
    await editor.waitForQuestion("A name for that machine");
    await editor.answer("gpu");
    await editor.row("gpu").getByText("joined").waitFor();

    far.persist("new", "asker", "--", "sh", "-c", "printf 'Deploy? [y/N] '; read answer");
    await editor.row("asker").getByText("Deploy?").waitFor();
    await editor.picture("remote");
    far.persist("kill", "asker");
    await editor.row("asker").waitFor({ state: "detached" });
    await editor.clickRow("Turn the gateway off");
    await editor.row("Gateway").getByText("off", { exact: true }).waitFor();
  } finally {
    await far.destroy();
  }
  machine.persist("remote", "leave", "gpu");
  await page.setViewportSize({ width: 1200, height: 720 });
}));

test("a job that fails while no window is open is told of, and counted, once", editor.step(async () => {
  await page.goto("about:blank");
  machine.run("persist", ["new", "nightly", "--", "sh", "-c", "exit 4"], "shop");
  await eventually("the failure", () => machine.status("nightly").state === "exited");

  await editor.open(machine.url("shop"));

  await editor.notification("nightly failed: exit code 4").waitFor();
  await badge.getByText("1").waitFor();
  await editor.picture("missed");

  await editor.open(machine.url("shop"));
  await editor.waitForExtension();
  // Notifications come in order, so an old one would be there before this.
  machine.run("persist", ["new", "later", "--", "sh", "-c", "exit 5"], "shop");
  await editor.notification("later failed").waitFor();
  assert.deepEqual([await editor.notification("nightly").count(), await badge.innerText()], [0, "1"]);
  await editor.notification("later failed").getByRole("button", { name: "Open" }).click();
  await badge.waitFor({ state: "hidden" });
}));

test("a terminal that VS Code starts without the profile is pointed out", editor.step(async () => {
  const file = `${DATA}/Machine/settings.json`;
  const settings = machine.read(file);
  // As on a busy machine, the profile is the default but is not in VS Code's list.
  const missing = { persist: { path: "/nowhere/persist", args: ["shell"] } };
  machine.write(file, JSON.stringify({ ...JSON.parse(settings), "terminal.integrated.profiles.linux": missing }));
  await editor.waitForProfile("persist", false);
  await editor.newTerminal();
  const warning = editor.notification("This bash terminal is not a session");
  await warning.waitFor();
  await editor.picture("plain");

  await warning.getByRole("button", { name: "New Session Tab" }).click();

  await eventually("its session", () => machine.sessions().some(({ auto_named, clients }) => auto_named && clients === 1));
}));
