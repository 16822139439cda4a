// The page's input over a network that breaks: it is typed once, and the page says no more than it knows.

import assert from "node:assert/strict";
import { once } from "node:events";
import { connect } from "node:net";
import { after, test } from "node:test";

import { asks, button, card, inspect, reply, row, says, shows, stored } from "./page.js";
import { HOLDS, Relay, STEPS } from "./relay.js";
import { PHONE, eventually, launch, serve } from "./site.js";

const browser = await launch();
after(() => browser.close());

const QUESTIONS = 'n=0; while read -rp "Question $((++n))? " answer; do echo "Answer <$answer>"; done';
const YES_OR_NO = QUESTIONS.replace("? ", "? [y/n] ");

/** A phone that shows a session of questions through a relay. */
async function interview(t, script = QUESTIONS) {
  const site = await serve(t, browser);
  site.start("ask", script);
  const relay = await Relay.start(t, site.url);
  const page = await site.visit(PHONE, undefined, relay.url);
  await page.clock.install();
  await row(page, "ask").tap();
  await shows(page, "Question 1?");
  await asks(page, "Question 1?");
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
    says: (text) => says(page, text),
    saidNotSent: () => notes.some((note) => note.includes("Not sent")),
    reply: (text) => reply(page, text),
    /** Waits until the page is connected and has no trouble to report. */
    async settled() {
      for (const id of ["#note:not([data-state=sent])", "#offline"]) await page.locator(id).waitFor({ state: "hidden" });
    },
    answers: () => site.answers("ask"),
  };
}

for (const step of Object.keys(STEPS)) {
  test(`a key, a reply and a Yes are each typed once when the connection breaks ${step}`, async (t) => {
    const { relay, page, box, reply, settled, answers, saidNotSent } = await interview(t, YES_OR_NO);
    const survives = async (send, next) => {
      const seen = relay.requests.length;
      await Promise.all([relay.breakAt(step), send()]);
      await eventually("a repeat", () => relay.requests.length > seen + 1);
      await asks(page, next);
      await settled();
    };

    await survives(() => button(page, "Enter").tap(), "Question 2?");
    await survives(() => reply("yes"), "Question 3?");
    await survives(() => button(page, "Yes").tap(), "Question 4?");
    await reply("end");
    await shows(page, "Answer <end>");

    assert.deepEqual(answers(), ["", "yes", "y", "end"]);
    assert.equal(await box.inputValue(), "");
    assert.ok(!saidNotSent());
  });
}

for (const step of Object.keys(HOLDS)) {
  test(`a reply is sending and then sent, once, through a delay, a stall and a reload ${step}`, async (t) => {
    const { relay, page, box, reply, says, answers, saidNotSent } = await interview(t);
    const held = async (text) => (await Promise.all([relay.holdAt(step), reply(text)]))[0];

    const delayed = await held("delayed");
    await says("Sending “delayed”");
    delayed();
    await says("Sent “delayed”");
    await asks(page, "Question 2?");

    const stalled = await held("stalled");
    await says("Sent “stalled”");
    stalled();
    await asks(page, "Question 3?");

    const reloaded = await held("reloaded");
    await page.reload();
    await says("Sent “reloaded”");
    reloaded();
    await asks(page, "Question 4?");

    assert.deepEqual(answers(), ["delayed", "stalled", "reloaded"]);
    assert.equal(await box.inputValue(), "");
    assert.ok(!saidNotSent());
  });
}

for (const [what, prompt, send] of [
  ["a reply to a question", "Go on? ", (page) => reply(page, "late")],
  ["a reply to a bare prompt", "> ", (page) => reply(page, "late")],
  ["Yes", "Go on? [y/n] ", (page) => button(page, "Yes").tap()],
  ["Enter", "Go on? [Y/n] ", (page) => button(page, "Enter").tap()],
]) {
  test(`${what} that a stalled network holds up does not reach the next one like it`, async (t) => {
    const script = `read -rp 'Question 1? '; while read -rp '${prompt}' answer; do echo "Answer <$answer>"; done`;
    const { site, relay, page, says, answers } = await interview(t, script);
    site.persist("send", "ask", "--enter", "");
    await (prompt === "> " ? shows(page, /^>\s*$/) : asks(page, "Go on?"));

    const move = relay.stall();
    await send(page);
    site.persist("send", "ask", "--enter", "desk");
    await eventually("the desk's answer", () => answers().length > 0);
    move();

    await says("Not sent");
    site.persist("send", "ask", "--enter", "end");
    await shows(page, "Answer <end>");
    assert.deepEqual(answers(), ["desk", "end"]);
  });
}

test("a reply's fate and its text stay with its own session, through a reload", async (t) => {
  const { site, relay, page, box, reply, says } = await interview(t);
  site.start("other", "echo elsewhere; exec cat");

  const [goOn] = await Promise.all([relay.holdAt("before the request"), reply("mine")]);
  site.persist("send", "ask", "--enter", "desk");
  await page.getByLabel("Back to the sessions").tap();
  await card(page, "ask").getByText(/Sending “mine”|Not sent/).waitFor();
  await row(page, "other").tap();
  goOn();
  await eventually("the refusal", async () => (await stored(page)).includes("Not sent"));
  assert.ok(await page.locator("#note").isHidden());
  assert.equal(await box.inputValue(), "");

  await page.reload();
  await page.getByLabel("Back to the sessions").tap();
  await card(page, "ask").getByText("Not sent: “mine”").waitFor();
  await inspect(page, "phone-list-not-sent");
  await row(page, "ask").tap();
  await says("Not sent: “mine”");
  assert.equal(await box.inputValue(), "mine");
});

test("a reply that was begun at one question is held back at the next", async (t) => {
  const { site, page, box, says, answers } = await interview(t);

  await box.fill("first");
  site.persist("send", "ask", "--enter", "desk");
  await asks(page, "Question 2?");
  await button(page, "Send").tap();
  await says("The question changed");
  assert.deepEqual(answers(), ["desk"]);

  await button(page, "Send").tap();
  await shows(page, "Answer <first>");
});

test("a password is masked, is never stored, and does not reach a later prompt", async (t) => {
  const secret = 'read -rsp "Code for the vault: " code; echo; echo "Answer <${#code}>"';
  const { site, relay, page, box, reply, says, answers } = await interview(t, `read -rp 'Question 1? '; ${secret}; ${secret}; ${QUESTIONS}`);
  const enter = async () => {
    await page.locator("#reply input[type=password]").fill("hunter2");
    await asks(page, "vault");
    assert.doesNotMatch(await stored(page), /hunter2/);
    const [goOn] = await Promise.all([relay.holdAt("before the request"), button(page, "Send").tap()]);
    await says(/Sending the password|Sent the password/);
    assert.doesNotMatch((await stored(page)) + (await page.content()), /hunter2/);
    return goOn;
  };
  await reply("on");
  (await enter())();
  await shows(page, "Answer <7>");
  await says("Sent the password");
  await inspect(page, "phone-password");

  // The page must hear of the second prompt before the network stalls.
  site.persist("wait", "ask", "--state", "blocked");
  await page.getByLabel("Password to send").fill("hunter2");
  const move = relay.stall();
  await button(page, "Send").tap();
  site.persist("send", "ask", "--enter", "desk");
  await eventually("the desk's answer", () => answers().length > 1);
  move();

  await says("Not sent: the password");
  await box.waitFor();
  assert.equal(await box.inputValue(), "");
  assert.doesNotMatch((await stored(page)) + site.persist("read", "ask"), /hunter2/);
});

test("delivery is unknown while the network is down, and a reply that ended its session is then known to have arrived", async (t) => {
  const { relay, page, box, reply, says, settled, saidNotSent } = await interview(t, "read -rp 'Question 1? '");

  await Promise.all([relay.breakAt("before the answer", { stayDown: true }), reply("yes")]);
  await says("No word from the server");
  await inspect(page, "phone-unknown");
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
  await says("No word from the server");
  await reply("yes");
  relay.isDown = false;
  await settled();

  assert.equal(await box.inputValue(), "yes");
  await asks(page, "Question 2?");
  await box.clear();
  await reply("end");
  await shows(page, "Answer <end>");
  assert.deepEqual(answers(), ["yes", "end"]);
});

test("a reply that missed its moment is not sent, even if its request turns up later", async (t) => {
  const { site, relay, page, box, reply, says, answers } = await interview(t);

  await Promise.all([relay.breakAt("before the request", { stayDown: true }), reply("late")]);
  await says("No word from the server");
  site.persist("send", "ask", "--enter", "desk");
  await page.clock.fastForward("01:00");
  relay.isDown = false;
  await says("Not sent");
  await page.locator("#offline").waitFor({ state: "hidden" });
  await shows(page, "Question 2?");
  await inspect(page, "phone-not-sent");
  assert.equal(await box.inputValue(), "late");

  const straggler = connect(new URL(site.url).port, "127.0.0.1");
  straggler.write(relay.requests[0]);
  assert.match(String(await once(straggler, "data")), /^HTTP\/1.1 409/);
  straggler.destroy();
  await asks(page, "Question 2?");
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
  await inspect(page, "phone-unknown-for-good");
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
  await inspect(page, "phone-double-tap");
  await ignored();

  await button(page, "Enter").tap();
  await button(page, "Enter").tap();
  await ignored();

  // A reply that is begun before the page knows of this question is held back.
  await asks(page, "Question 3?");
  await Promise.all([relay.breakAt("by silence"), reply("slow")]);
  await page.clock.runFor(2000);
  await box.press("Enter");
  await page.clock.resume();
  await says("ignored");

  await reply("end");
  await shows(page, "Answer <end>");
  assert.deepEqual(answers(), ["yes", "", "slow", "end"]);
});
