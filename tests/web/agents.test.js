// What the page does beside showing a terminal: agents' states and questions, search, conversations and control.

import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import { asks, button, card, inspect, names, open, reply, row, says, shows } from "./page.js";
import { PHONE, eventually, launch, serve } from "./site.js";

const browser = await launch();
after(() => browser.close());

const ask = (prompt, options = "") => `read -r ${options} -p '${prompt}' answer; echo; echo "Answer <$answer>"`;

test("the list has those that want you first, and done stands out until it is looked at", async (t) => {
  const site = await serve(t, browser);
  site.start("build", "true", { workspace: "api" });
  site.start("deploy", ask("Deploy 4f2a to production? [y/N] "), { workspace: "api" });
  site.start("editor", "exec vim -u NONE", { workspace: "api" });
  site.start("name", `${ask("Ready?")}; ${ask("Your name: ")}`, { workspace: "web" });
  site.start("tests", "persist report done '61 passed'; read -r; persist report working; persist report done again; sleep 600", { workspace: "web" });
  site.start("train", "persist report working 'epoch 3 of 10' --progress 30; sleep 600", { workspace: "web" });
  site.persist("send", "name", "--enter", "yes");
  const page = await site.visit(PHONE);

  await row(page, "name").getByText("Your name:").last().waitFor();
  await card(page, "deploy").getByText("Yes").waitFor();
  await row(page, "tests").getByText("Done", { exact: true }).waitFor();
  await row(page, "train").getByText("Working 30%").waitFor();
  await eventually("vim to be idle", () => site.status("editor").waiting);
  assert.deepEqual(await names(page), ["deploy", "name", "tests", "editor", "build", "train"]);
  assert.equal(await row(page, "name").locator(".question").textContent(), "Your name:");
  assert.equal(await button(page, "Yes").count(), 1);
  assert.match(await page.title(), /^\(3\)/);
  await inspect(page, "phone-agents");

  await button(page, "No").tap();
  await card(page, "deploy").getByText("Sent No").waitFor();
  await row(page, "deploy").getByText("Finished").waitFor();
  assert.deepEqual(site.answers("deploy"), ["n"]);

  await row(page, "tests").tap();
  await eventually("it to be seen", () => site.status("tests").agent.seen);
  site.persist("send", "tests", "--enter", "");
  await eventually("the next to be seen", () => ((it) => it.message === "again" && it.seen)(site.status("tests").agent));
  await page.getByLabel("Back to the sessions").tap();
  await page.locator(".card[data-tone=over]", { hasText: "again" }).waitFor();
});

test("a one-key prompt gets no Enter, from the box or from Yes", async (t) => {
  const site = await serve(t, browser);
  site.start("keys", [ask("One? [y/n] ", "-n1"), ask("Two? [y/n] ", "-n1"), ask("Pick a letter ", "-n1"), ask("Four? ")].join(";"));
  const page = await open(site, PHONE, "keys");

  await asks(page, "One?");
  await reply(page, "y");
  await asks(page, "Two?");
  await button(page, "Yes").tap();
  await says(page, "Sent Yes");
  await shows(page, "Pick a letter");
  await reply(page, "c");
  await asks(page, "Four?");
  await reply(page, "d");

  await shows(page, "Answer <d>");
  assert.deepEqual(site.answers("keys"), ["y", "y", "c", "d"]);
});

test("a password prompt in a raw terminal, as through ssh, is masked and gets the whole password", async (t) => {
  const site = await serve(t, browser);
  site.start("far", `${ask("Password for box: ", "-sn99")}; exec cat`);
  const page = await open(site, PHONE, "far");

  await page.getByLabel("Password to send").fill("yes-2");
  await button(page, "Send").tap();

  await shows(page, "Answer <yes-2>");
  await page.getByLabel("Text to send").waitFor();
});

test("search leads to the line, and leaves out what is private or was cleared", async (t) => {
  const site = await serve(t, browser);
  site.start("log", "seq -f 'line %g' 500; echo 'error: disk (sda) <b>full</b>'; seq -f 'more %g' 500; exec cat");
  site.start("diary", "echo 'Disk (sda) of secrets'; exec cat", { options: ["--private"] });
  site.persist("new", "shell", "--", "bash", "--norc");
  site.persist("run", "shell", "--", "printf 'disk (%s) forgotten\\n' sda");
  site.persist("run", "shell", "--", "clear");
  assert.match(site.persist("search", "disk .sda. forgotten"), /forgotten/);
  const page = await site.visit(PHONE);

  await page.getByLabel("Search").fill("DISK (sda)");
  await page.keyboard.press("Enter");
  await page.locator(".hit").first().waitFor();
  assert.deepEqual(await page.locator(".hit span").allTextContents(), ["error: disk (sda) <b>full</b>"]);
  await inspect(page, "phone-search");

  await page.locator(".hit").tap();
  const found = page.locator("#reader .found");
  await found.getByText("error: disk").waitFor();
  await button(page, "↓ Latest").waitFor();
  assert.ok((await found.boundingBox()).y > 0 && (await found.boundingBox()).y < PHONE.viewport.height);
});

// The suite `agents` shows that the real Claude Code writes these files.
test("an agent's conversation is readable text that keeps up, and can be searched", async (t) => {
  const site = await serve(t, browser);
  const id = "e8819737-6b0d-422b-9bed-90d9e53d97cf";
  for (const folder of ["sessions", "projects/work"]) mkdirSync(join(site.home, ".claude", folder), { recursive: true });
  const say = (type, content) => {
    const line = JSON.stringify({ type, message: { content } });
    writeFileSync(join(site.home, `.claude/projects/work/${id}.jsonl`), `${line}\n`, { flag: "a" });
  };
  say("user", "Why is the <i>orders</i> test failing?");
  say("assistant", [{ type: "tool_use", name: "Bash", input: { command: "cargo test orders" } }]);
  say("user", [{ type: "tool_result", content: "running 61 tests\ncolumn address_id is missing" }]);
  say("assistant", "The **migration** never ran. Run `sqlx migrate`:\n```sh\nsqlx migrate run\n```\nSee https://example.com/sqlx.");
  writeFileSync(join(site.home, "claude"), String.raw`
    printf '{"procStart":"%s","sessionId":"${id}"}' "$(cut -d' ' -f22 /proc/$$/stat)" > ~/.claude/sessions/$$.json
    while persist report idle; read -r; do persist report working; persist report done; read -r; done`);
  site.start("coder", "exec bash ~/claude");
  const page = await open(site, PHONE, "coder");

  await button(page, "Conversation").tap();
  await shows(page, "Why is the <i>orders</i> test failing?");
  assert.equal(await page.locator("#conversation a").getAttribute("href"), "https://example.com/sqlx");
  await inspect(page, "phone-conversation");
  say("assistant", "All 61 pass now.");
  await reply(page, "run it");
  await shows(page, "All 61 pass now.");

  await page.getByLabel("Back to the sessions").tap();
  await page.getByLabel("Search").fill("address_id");
  await page.keyboard.press("Enter");
  await page.locator(".hit").tap();
  await shows(page, "column address_id is missing");
});

test("a session is made, restarted, stopped and started again, and says when it has been killed", async (t) => {
  const site = await serve(t, browser);
  mkdirSync(join(site.home, "shop"));
  const page = await site.visit(PHONE);
  const order = async (opener, action) => {
    await button(page, opener).tap();
    await inspect(page, "phone-actions");
    await button(page, action).tap();
    await page.getByRole("dialog").waitFor({ state: "hidden" });
  };

  await button(page, "New session").tap();
  await page.getByLabel("Name").fill("job");
  await page.getByLabel("Command").fill('echo "in ${PWD##*/}"; exec cat');
  await page.getByLabel("Folder").fill("~/nowhere");
  await button(page, "Start").tap();
  await page.getByText("Cannot enter the directory").waitFor();
  await inspect(page, "phone-new");
  await page.getByLabel("Folder").fill("~/shop");
  await button(page, "Start").tap();
  await shows(page, "in shop");

  const { pid } = site.status("job");
  await order("Start, restart or stop", "Restart");
  assert.notEqual(site.status("job").pid, pid);
  await eventually("the second run", async () => (await page.locator("#stage").getByText("in shop").filter({ visible: true }).count()) === 2);
  await order("Start, restart or stop", "Stop");
  await page.locator("#state").getByText("Stopped").waitFor();
  await order("Start again…", "Start");
  await page.locator("#state").getByText("Running").waitFor();

  site.persist("kill", "job");
  await page.getByText("“job” is gone").waitFor();
  await inspect(page, "phone-gone");
  assert.equal(page.url(), site.url);
});

test("the page can be installed, and the back arrow adds nothing to the history", async (t) => {
  const site = await serve(t, browser);
  site.start("dev", "exec cat");
  const page = await site.visit(PHONE);
  const before = await page.evaluate(() => history.length);

  for (let round = 0; round < 3; round++) {
    await row(page, "dev").tap();
    await page.getByLabel("Back to the sessions").tap();
  }
  await row(page, "dev").waitFor();
  const devTools = await page.context().newCDPSession(page);
  const { currentIndex, entries } = await devTools.send("Page.getNavigationHistory");
  assert.deepEqual([currentIndex + 1, entries.length], [before, before + 1]);

  const { installabilityErrors } = await devTools.send("Page.getInstallabilityErrors");
  assert.deepEqual(installabilityErrors.filter(({ errorId }) => errorId !== "in-incognito"), []);
  const { errors, data } = await devTools.send("Page.getAppManifest");
  assert.deepEqual([errors, JSON.parse(data).display], [[], "standalone"]);
  for (const { src, type } of JSON.parse(data).icons) {
    assert.equal((await fetch(site.url + src)).headers.get("content-type"), type);
  }
});
