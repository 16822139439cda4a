// The page's input over a network that breaks: it is typed once, and the page says no more than it knows.

import assert from "node:assert/strict";
import { once } from "node:events";
import { connect } from "node:net";
import { after, test } from "node:test";

import { button, photograph, row, shows } from "./page.js";
import { Relay, STEPS } from "./relay.js";
import { PHONE, Site, eventually, launch } from "./site.js";

const browser = await launch();
after(() => browser.close());

const QUESTIONS = 'n=0; while read -rp "Question $((++n))? " answer; do echo "Answer <$answer>"; done';

/** A phone that shows a session of questions through a relay. */
async function interview(t, script = QUESTIONS) {
  const site = new Site(t, browser);
  await site.serve();
  site.start("ask", script);
  const relay = await Relay.start(t, site.url);
  const page = await site.visit(PHONE, undefined, relay.url);
  await page.clock.install();
  await row(page, "ask").tap();
  await shows(page, "Question 1?");
  const notes = [];
  await page.exposeFunction("noted", (text) => notes.push(text));
  await page.locator("#note-text").evaluate((note) => {
    new MutationObserver(() => window.noted(note.textContent)).observe(note, { childList: true });
  });
  const box = page.getByLabel("Text to send");
  return {
    site,
    relay,
    page,
    box,
    says: (text) => page.locator("#note").getByText(text).waitFor(),
    saidNotSent: () => notes.some((note) => note.includes("Not sent")),
    async reply(text) {
      await box.fill(text);
      await button(page, "Send").tap();
    },
    /** Waits until the page is connected and has nothing to say. */
    async settled() {
      for (const id of ["#note", "#offline"]) await page.locator(id).waitFor({ state: "hidden" });
    },
    answers: () => [...site.persist("read", "ask").matchAll(/Answer <(.*)>/g)].map(([, answer]) => answer),
  };
}

for (const step of Object.keys(STEPS)) {
  test(`a reply and a key are each typed once when the connection breaks ${step}`, async (t) => {
    const { relay, page, box, reply, settled, answers, saidNotSent } = await interview(t);
    const survives = async (send, next) => {
      const seen = relay.requests.length;
      await Promise.all([relay.breakAt(step), send()]);
      await eventually("a repeat", () => relay.requests.length > seen + 1);
      await shows(page, next);
      await settled();
    };

    await survives(() => button(page, "Enter").tap(), "Question 2?");
    await survives(() => reply("yes"), "Question 3?");
    await reply("end");
    await shows(page, "Answer <end>");

    assert.deepEqual(answers(), ["", "yes", "end"]);
    assert.equal(await box.inputValue(), "");
    assert.ok(!saidNotSent());
  });
}

test("delivery is unknown while the network is down, and a reply that ended its session is then known to have arrived", async (t) => {
  const { relay, page, box, reply, says, settled, saidNotSent } = await interview(t, "read -rp 'Question 1? '");

  await Promise.all([relay.breakAt("before the answer", { stayDown: true }), reply("yes")]);
  await says("Delivery unknown. Finding out");
  await photograph(page, "phone-unknown");
  await page.clock.fastForward("01:00");
  relay.isDown = false;

  await page.locator("#state").getByText("Finished").waitFor();
  await settled();
  assert.equal(await box.inputValue(), "");
  assert.ok(!saidNotSent());
});

test("a reply that is given again while its delivery is unknown stays in the box", async (t) => {
  const { relay, page, box, reply, says, settled, answers } = await interview(t);

  await Promise.all([relay.breakAt("before the answer", { stayDown: true }), reply("yes")]);
  await says("Delivery unknown");
  await reply("yes");
  relay.isDown = false;
  await settled();

  assert.equal(await box.inputValue(), "yes");
  await reply("end");
  await shows(page, "Answer <end>");
  assert.deepEqual(answers(), ["yes", "end"]);
});

test("a reply that missed its moment is not sent, even if its request turns up later", async (t) => {
  const { site, relay, page, box, reply, says, answers } = await interview(t);

  await Promise.all([relay.breakAt("before the request", { stayDown: true }), reply("late")]);
  await says("Delivery unknown");
  site.persist("send", "ask", "--enter", "desk");
  await page.clock.fastForward("01:00");
  relay.isDown = false;
  await says("Not sent");
  await page.locator("#offline").waitFor({ state: "hidden" });
  await shows(page, "Question 2?");
  await photograph(page, "phone-not-sent");
  assert.equal(await box.inputValue(), "late");

  const straggler = connect(new URL(site.url).port, "127.0.0.1");
  straggler.write(relay.requests[0]);
  assert.match(String(await once(straggler, "data")), /^HTTP\/1.1 409/);
  straggler.destroy();
  await reply("end");
  await shows(page, "Answer <end>");
  assert.deepEqual(answers(), ["desk", "end"]);
});

test("a server that has restarted does not say that a reply which arrived was not sent", async (t) => {
  const { site, relay, page, reply, says, answers, saidNotSent } = await interview(t);

  await Promise.all([relay.breakAt("before the answer", { stayDown: true }), reply("yes")]);
  await site.stop();
  await site.serve();
  await page.clock.fastForward("01:00");
  relay.isDown = false;

  await says("Delivery unknown: look at the screen");
  await shows(page, "Question 2?");
  await photograph(page, "phone-unknown-for-good");
  assert.deepEqual(answers(), ["yes"]);
  assert.ok(!saidNotSent());
});

test("a double tap on Send or Enter, however slow the network, does not answer the next question", async (t) => {
  const { relay, page, box, reply, says, settled, answers } = await interview(t);
  // Time stands still from here, so that a slow machine cannot part two taps.
  await page.clock.pauseAt(Date.now() + 5000);
  const ignored = async () => {
    await says("ignored");
    await page.clock.runFor(3000);
    await settled();
  };

  await reply("yes");
  await button(page, "Send").tap();
  await says("ignored");
  await photograph(page, "phone-double-tap");
  await ignored();

  await button(page, "Enter").tap();
  await button(page, "Enter").tap();
  await ignored();

  await Promise.all([relay.breakAt("by silence"), reply("slow")]);
  await page.clock.runFor(2000);
  await box.press("Enter");
  await page.clock.resume();
  await says("ignored");

  await reply("end");
  await shows(page, "Answer <end>");
  assert.deepEqual(answers(), ["yes", "", "slow", "end"]);
});
