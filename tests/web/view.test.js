// Reading and using a terminal on a phone: full-screen programs, the reader's place, links, and resizing.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import { button, inspect, open, reply, row, says, shows } from "./page.js";
import { DESKTOP, PHONE, eventually, launch, serve } from "./site.js";

const browser = await launch();
after(() => browser.close());

const LOG = "stty -echo; seq -f 'line %g' 2000; while read -r count; do seq -f \"$count more %g\" $count; done";

test("vim takes commands from the box, and the view follows its cursor", async (t) => {
  const site = await serve(t, browser);
  site.start("vim", "seq -f '%099g' 80 > notes; exec vim -N -u NONE -i NONE notes", { options: ["--size", "120x70"] });
  const page = await open(site, PHONE, "vim");
  const showsCursorAt = (column) => async () => {
    const [cursor, frame] = await Promise.all([".xterm-cursor", "#screen"].map((it) => page.locator(it).boundingBox()));
    const left = await page.locator("#screen").evaluate((it) => it.scrollLeft);
    const isInside = cursor?.x >= frame.x && cursor.x < frame.x + frame.width && cursor.y >= frame.y && cursor.y < frame.y + frame.height;
    return isInside && Math.round((cursor.x + left - frame.x) / cursor.width) === column;
  };
  await shows(page, /0001\b/);
  await page.locator(".xterm-helper-textarea").focus();

  await page.keyboard.type("G$");
  await eventually("the end of the last line", showsCursorAt(98));
  await inspect(page, "phone-vim");
  await page.keyboard.type("gg0");
  await eventually("the start of the first", showsCursorAt(0));

  await reply(page, ":2,$d");
  await says(page, "Sent");
  await reply(page, ":wq");
  await page.locator("#state").getByText("Finished").waitFor();
  assert.equal(readFileSync(join(site.home, "notes"), "utf8"), `${"1".padStart(99, "0")}\n`);
});

test("top opens unwrapped at its first line, and its q leaves no Enter for what follows", async (t) => {
  const site = await serve(t, browser);
  site.start("top", `top; read -rp 'Next? ' answer; echo "Answer <$answer>"; exec cat`, { options: ["--size", "100x60"] });
  await eventually("top", () => site.persist("read", "top", "--screen").includes("PID"));
  const page = await open(site, PHONE, "top");

  await page.locator("#screen").getByText("load average").waitFor();
  assert.equal(await button(page, "Wrap").getAttribute("aria-pressed"), "false");
  assert.equal(await page.locator("#screen").evaluate((it) => it.scrollTop + it.scrollLeft), 0);
  await inspect(page, "phone-top");

  await reply(page, "q");
  await page.locator("#reader").getByText("Next?").waitFor();
  await reply(page, "end");
  await shows(page, "Answer <end>");
});

test("a selection stays while the text goes on, and URLs are links", async (t) => {
  const site = await serve(t, browser);
  const colours = String.raw`printf '\e[93myellow \e[34mblue \e[2mdim \e[0;30;40mblack \e[0;7;33minverse\e[m\n'`;
  const url = String.raw`printf '(at http://localhost:\e[1m5173\e[m/a_(b)/%090d). javascript:alert(1)\n'`;
  site.start("ask", `${colours}; ${url}; read -rp 'First? '; read -rp 'Second? '`);
  const page = await open(site, PHONE, "ask");
  await shows(page, "First?");

  await page.locator("#reader").getByText("yellow").selectText();
  site.persist("send", "ask", "--enter", "yes");

  await shows(page, "Second?");
  assert.match(await page.evaluate(() => String(getSelection())), /yellow/);
  const links = await page.locator("#reader a").evaluateAll((all) => all.map((link) => link.href));
  assert.deepEqual(links, [`http://localhost:5173/a_(b)/${"0".repeat(90)}`]);
  await inspect(page, "phone-links");
});

test("the reader keeps its place through output, more history and a reconnect", async (t) => {
  const site = await serve(t, browser);
  site.start("log", LOG, { options: ["--history-lines", "1000"] });
  const page = await open(site, PHONE, "log");
  await shows(page, "line 2000");
  const line = (text) => page.locator("#reader div").getByText(text, { exact: true });
  const scrollTo = async (text) => {
    await line(text).evaluate((it) => it.scrollIntoView());
    return (await line(text).boundingBox()).y;
  };

  await scrollTo("line 1900");
  await button(page, "↓ Latest").waitFor();
  site.persist("send", "log", "--enter", "100");
  await shows(page, "100 more 100");
  const y = await scrollTo("line 1705");
  await shows(page, "line 1500");
  assert.equal((await line("line 1705").boundingBox()).y, y);

  // The session no longer has its first lines, so the repaint gives every line another row.
  await site.stop();
  await page.locator("#offline").waitFor();
  site.persist("send", "log", "--enter", "7");
  await site.serve();
  await shows(page, "7 more 7");
  await page.locator("#offline").waitFor({ state: "hidden" });
  assert.equal((await line("line 1705").boundingBox()).y, y);
  await button(page, "↓ Latest").tap();
  assert.ok((await line("7 more 7").boundingBox()).y < PHONE.viewport.height);
});

test("the unwrapped terminal keeps its place through a reconnect", async (t) => {
  const site = await serve(t, browser);
  site.start("log", LOG);
  const page = await open(site, DESKTOP, "log");
  await shows(page, "line 2000");
  const top = () => page.locator(".xterm-rows > div").first().textContent();

  for (let pages = 0; pages < 3; pages++) await page.keyboard.press("Shift+PageUp");
  await shows(page, "line 1915");
  const before = await top();
  await site.stop();
  site.persist("send", "log", "--enter", "100");
  await site.serve();
  await eventually("the page to attach", () => site.status("log").clients === 1);
  await page.locator("#offline").waitFor({ state: "hidden" });
  site.persist("send", "log", "--enter", "1");
  await inspect(page, "desktop-scrolled");

  await eventually("the same lines", async () => (await top()) === before);
  await button(page, "↓ Latest").click();
  await shows(page, "100 more 100");
});

test("Resize lasts while the session is open, is remembered, and leaves no phone's size behind", async (t) => {
  const site = await serve(t, browser);
  site.start("dev", "echo hello; exec cat", { options: ["--size", "132x43"] });
  const page = await open(site, PHONE, "dev");
  const isNarrow = () => site.status("dev").size.cols < 60;
  const isWide = () => site.status("dev").size.cols === 132 && site.status("dev").size.rows === 43;
  await shows(page, "hello");

  await button(page, "Resize").tap();
  await eventually("a phone's size", isNarrow);
  await page.getByLabel("Back to the sessions").tap();
  await eventually("its own size", isWide);

  await row(page, "dev").tap();
  await eventually("a phone's size again", isNarrow);
  assert.equal(await button(page, "Resize").getAttribute("aria-pressed"), "true");
  await page.close();
  await eventually("its own size again", isWide);
});
