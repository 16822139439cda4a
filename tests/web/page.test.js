// The page in a real browser. With SCREENSHOTS naming a folder, the first tests leave pictures there.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, test } from "node:test";

import { button, inspect, names, open, row, says, shows } from "./page.js";
import { DESKTOP, PHONE, eventually, launch, serve } from "./site.js";

const browser = await launch();
after(() => browser.close());

const AGENT = String.raw`
printf '\e]0;Split the orders table\a'
step() { printf '\e[32m●\e[m \e[1m%s\e[m %s\n  \e[2m%s\e[m\n\n' "$@"; }
step Read src/orders/model.rs '214 lines'
step Write migrations/0042_split_orders.sql '38 lines'
printf '  \e[31m- address TEXT NOT NULL,\e[m\n  \e[32m+ address_id BIGINT REFERENCES addresses,\e[m\n\n'
step Run 'cargo test orders' '61 passed, 0 failed'
echo 'The migration moves addresses into a table of their own. It locks orders while it copies them.'
echo
read -rp 'Apply it to the staging database? [y/N] ' answer
echo "Applied, because you said $answer."`;

function populate(site) {
  const titled = (title, script) => `printf '\\e]0;${title}\\a'; ${script}`;
  site.start("dev", titled("hugo server", "sleep 600"), { workspace: "code/blog" });
  site.start("links", titled("lychee public", "exit 1"), { workspace: "code/blog" });
  site.start("api", titled("cargo run", "sleep 600"), { workspace: "code/shop" });
  site.start("build", titled("cargo build --release", "true"), { workspace: "code/shop" });
  site.start("migrate", AGENT, { workspace: "code/shop", options: ["--size", "110x32"] });
}

/** What a page gets from a WebSocket of its own making: the code that closes it. */
function closingCode(page, url, token, message) {
  const attempt = ([url, token, message]) =>
    new Promise((resolve) => {
      const socket = new WebSocket(url.replace("http", "ws"), ["persist", `token.${token}`]);
      socket.onopen = () => socket.send(new TextEncoder().encode(message));
      socket.onclose = ({ code }) => resolve(code);
    });
  return page.evaluate(attempt, [url, token, message]);
}

test("on a phone: log in, see who is waiting, answer, and watch it finish", async (t) => {
  const site = await serve(t, browser);
  populate(site);
  const page = await site.visit(PHONE);

  await row(page, "migrate").getByText("Apply it to the staging database?").waitFor();
  await row(page, "build").getByText("Finished").waitFor();
  await row(page, "links").getByText("Exited 1").waitFor();
  assert.deepEqual(await names(page), ["migrate", "dev", "links", "api", "build"]);
  assert.deepEqual(await page.locator("#list h2 small").allTextContents(), ["~/code/blog", "~/code/shop"]);
  assert.match(await page.title(), /^\(1\)/);
  assert.equal(page.url(), site.url);
  assert.deepEqual(await page.context().cookies(), []);
  await inspect(page, "phone-list");

  await row(page, "migrate").tap();
  await shows(page, "It locks orders while it copies them.");
  assert.ok(await page.locator("#reader").evaluate((text) => text.scrollWidth <= text.clientWidth));
  await inspect(page, "phone-session");
  await page.getByLabel("Text to send").fill("yes ✓");
  await button(page, "Send").tap();

  await shows(page, "Applied, because you said yes ✓.");
  await page.locator("#state").getByText("Finished").waitFor();
  assert.deepEqual(site.status("migrate").size, { cols: 110, rows: 32 });
});

test("at a desk: the same, with only the keyboard", async (t) => {
  const site = await serve(t, browser);
  populate(site);
  const page = await site.visit(DESKTOP, "");
  await inspect(page, "desktop-login");
  await page.keyboard.type(`${site.token}\n`);
  await row(page, "migrate").getByText("Waiting").waitFor();

  await row(page, "dev").focus();
  await page.keyboard.press("ArrowUp");
  await page.keyboard.press("Enter");
  await shows(page, "Apply it to the staging database?");
  await inspect(page, "desktop-session");
  await page.keyboard.type("y\n");

  await shows(page, "Applied, because you said y.");
  await row(page, "migrate").getByText("Finished").waitFor();
  await page.keyboard.press("Control+\\");
  assert.equal(await page.evaluate(() => document.activeElement.textContent), "Wrap");
});

test("the row of keys sends what the program's modes ask for", async (t) => {
  const site = await serve(t, browser);
  site.start("keys", String.raw`stty raw -echo; printf '\e[?1hready '; exec cat -vT`);
  const page = await open(site, PHONE, "keys");
  await shows(page, "ready");

  for (const key of ["Esc", "Tab", "Up", "Left", "PgUp", "PgDn", "Space", "Control C", "Ctrl"]) await button(page, key).tap();
  await page.keyboard.insertText("r");
  await button(page, "Enter").tap();

  await shows(page, "ready ^[^I^[OA^[OD^[[5~^[[6~ ^C^R^M");
  assert.equal(await page.getByLabel("Text to send").inputValue(), "");
});

test("a restart of the server loses no output, doubles none, and keeps an unsent reply", async (t) => {
  const site = await serve(t, browser);
  site.start("log", "stty -echo; seq -f 'line %g' 700; exec cat");
  const page = await open(site, PHONE, "log");
  await shows(page, "line 700");

  await site.stop();
  await page.locator("#offline").waitFor();
  site.persist("send", "log", "--enter", "line 701");
  await page.getByLabel("Text to send").fill("line 702");
  await button(page, "Send").tap();
  await page.getByText("Not sent").waitFor();
  await site.serve();
  await shows(page, "line 701");
  assert.ok(await page.getByText("Not sent").isVisible());
  await button(page, "Send").tap();
  await shows(page, "line 702");
  await says(page, "Sent “line 702”");

  const lines = () => page.locator("#reader div").allTextContents();
  await eventually("the whole history", async () => {
    await page.locator("#reader").evaluate((text) => text.scrollTo(0, 0));
    return (await lines()).length >= 702;
  });
  assert.deepEqual(await lines(), Array.from({ length: 702 }, (_, index) => `line ${index + 1}`));
});

test("the text keeps up with the output when the soft keyboard takes half of the window", async (t) => {
  const site = await serve(t, browser);
  site.start("log", "stty -echo; seq -f 'line %g' 100; exec cat");
  const page = await open(site, PHONE, "log");
  await shows(page, "line 100");

  // New output scrolls the text, and the page hears of that only after the keyboard has opened.
  await page.locator("#reader").evaluate((text) => {
    document.body.style.height = "380px";
    text.dispatchEvent(new Event("scroll"));
  });
  site.persist("send", "log", "--enter", "line 101");

  await shows(page, "line 101");
  assert.ok(await button(page, "↓ Latest").isHidden());
});

test("a page that sleeps detaches, and wakes with its history once, within reach of a swipe", async (t) => {
  const site = await serve(t, browser);
  site.start("log", "stty -echo; seq -f 'line %g' 30; exec cat");
  const page = await open(site, PHONE, "log");
  await shows(page, "line 30");
  await page.clock.install();
  const hide = (value) => {
    Object.defineProperty(document, "hidden", { value, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
  };

  await page.evaluate(hide, true);
  await page.clock.fastForward("01:00");
  await eventually("the page to detach", () => site.status("log").clients === 0);
  site.persist("send", "log", "--enter", "line 31");
  await page.evaluate(hide, false);
  await shows(page, "line 31");
  assert.equal(await page.locator("#reader div").count(), 31);

  await button(page, "Wrap").tap();
  const devTools = await page.context().newCDPSession(page);
  const touch = (type, ...touchPoints) => devTools.send("Input.dispatchTouchEvent", { type, touchPoints });
  await touch("touchStart", { x: 40, y: 100 });
  for (const y of [150, 200, 250, 300]) await touch("touchMove", { x: 40, y });
  await touch("touchEnd");
  await shows(page, /^line.1\s*$/);
  // A tap so soon after a swipe would only stop its momentum.
  await button(page, "↓ Latest").click();
  await shows(page, "line 31");
});

test("the terminal follows the desk's size, and resizes the session only when asked", async (t) => {
  const site = await serve(t, browser);
  site.start("top", String.raw`printf '\e[?1049h'; seq 20; exec sleep 600`);
  const page = await open(site, PHONE, "top");
  const hasRows = (rows) => eventually(`${rows} rows`, async () => (await page.locator(".xterm-rows > div").count()) === rows);
  await shows(page, "20");

  const desk = site.attach("top", 132, 43);
  await hasRows(43);
  await inspect(page, "phone-screen");
  await button(page, "Resize").tap();
  await eventually("a phone's width", () => site.status("top").size.cols < 60);
  await hasRows(site.status("top").size.rows);
  await button(page, "Resize").tap();
  await hasRows(43);

  assert.deepEqual(site.status("top").size, { cols: 132, rows: 43 });
  site.persist("detach", "top");
  await Promise.all([once(desk, "exit"), button(page, "Attach again").tap()]);
  await eventually("the page to attach", () => site.status("top").clients === 1);
});

test("a flood arrives to its end, and an ended session shows its history and comes back", async (t) => {
  const site = await serve(t, browser);
  site.start("flood", "read -r; seq 200000; echo the end");
  const page = await open(site, DESKTOP, "flood");
  await button(page, "Enter").click();
  await shows(page, "the end");
  await page.locator("#state").getByText("Finished").waitFor();

  await page.reload();
  await shows(page, "the end");
  site.persist("start", "flood");

  await eventually("the page to attach", () => site.status("flood").clients === 1);
});

test("a wrong token is refused, and a rotation logs an open page out", async (t) => {
  const site = await serve(t, browser);
  site.start("dev", "echo hello; exec cat");
  const page = await site.visit(DESKTOP, `#token=${"0".repeat(40)}`);
  await page.getByRole("alert").getByText("That token is wrong").waitFor();
  assert.deepEqual(await names(page), []);

  await page.getByLabel("Token").fill(`${site.url}#token=${site.token}`);
  await button(page, "Log in").click();
  await row(page, "dev").click();
  await shows(page, "hello");
  site.persist("web", "--rotate-token");

  await page.getByRole("alert").getByText("The token has changed").waitFor();
  assert.doesNotMatch(await page.content(), /hello/);
});

test("a page of another origin gets nothing, even with the token", async (t) => {
  const site = await serve(t, browser);
  site.start("dev", "exec cat");
  const other = createServer((_, response) => response.end("another site")).listen(0, "127.0.0.1");
  t.after(() => other.close());
  await once(other, "listening");
  const page = await site.visit(DESKTOP);
  await page.goto(`http://127.0.0.1:${other.address().port}/`);

  const terminal = `${site.url}api/sessions/${site.status("dev").id}/terminal`;
  assert.equal(await closingCode(page, terminal, site.token, "foreign\r"), 1006);
  assert.equal(await page.evaluate(() => localStorage.length), 0);
  assert.doesNotMatch(site.persist("read", "dev"), /foreign/);
});

test("a read-only page over TLS shows the session, and its input is refused", async (t) => {
  const site = await serve(t, browser, "--read-only", "--tls");
  site.start("dev", "echo hello; exec cat");
  const page = await open(site, DESKTOP, "dev");
  await shows(page, "hello");

  assert.match(page.url(), /^https:/);
  await page.getByText("This server is read-only").waitFor();
  for (const id of ["#composer", "#more", "#new", "#fit"]) assert.ok(await page.locator(id).isHidden(), id);
  const terminal = `${site.url}api/sessions/${site.status("dev").id}/terminal`;
  assert.equal(await closingCode(page, terminal, site.token, "typed\r"), 4403);
  assert.doesNotMatch(site.persist("read", "dev"), /typed/);
});

test("markup stays text, and a session that is made private goes from the page", async (t) => {
  const site = await serve(t, browser);
  const markup = "<img src=x onerror=alert(1)>";
  const options = { workspace: markup, options: ["--label", markup] };
  site.start("odd", String.raw`printf '\e]0;%s\a%s? ' '${markup}' '${markup}'; read -r`, options);
  const page = await site.visit(PHONE);
  await page.locator(".question").getByText(markup).waitFor();
  await row(page, "odd").tap();
  await shows(page, markup);

  assert.equal(await page.locator("#about").textContent(), `${markup} · ${markup}`);
  assert.equal(await page.locator("#list img, #viewer img").count(), 0);
  site.persist("set", "odd", "--private");
  await page.getByText("No sessions yet").waitFor();
});
