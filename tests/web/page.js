// Finding things on the page, and taking pictures of it.

import assert from "node:assert/strict";
import { join } from "node:path";

export const row = (page, name) => page.locator(".session", { has: page.getByText(name, { exact: true }) });
export const names = (page) => page.locator(".session strong").allTextContents();
export const shows = (page, text) => page.locator("#stage").getByText(text).filter({ visible: true }).first().waitFor();
export const button = (page, name) => page.getByRole("button", { name, exact: true });

export const card = (page, name) => page.locator(".card", { has: page.getByText(name, { exact: true }) });
export const says = (page, text) => page.locator("#note").getByText(text).waitFor();
export const asks = (page, text) => page.locator("#asked").getByText(text).waitFor();
export const stored = (page) => page.evaluate(() => JSON.stringify([{ ...localStorage }, { ...sessionStorage }]));

export async function reply(page, text) {
  await page.getByLabel("Text to send").fill(text);
  await button(page, "Send").click();
}

export async function open(site, device, name) {
  const page = await site.visit(device);
  await row(page, name).click();
  return page;
}

/** Checks the page in both themes for what is hard to hit or to read, and with SCREENSHOTS takes its picture. */
export async function inspect(page, name) {
  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme });
    await page.locator(`html[data-theme=${colorScheme}]`).waitFor({ state: "attached" });
    if (process.env.SCREENSHOTS) {
      await page.waitForTimeout(700);
      await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${colorScheme}.png`) });
    }
    assert.deepEqual(await page.evaluate(flaws), [], `${name}, ${colorScheme}`);
  }
}

/** Controls under 44 px, and text with less contrast than 4.5:1. xterm.js sees to its own. */
function flaws() {
  const canvas = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  const light = (colours) => {
    for (canvas.fillStyle of colours) canvas.fillRect(0, 0, 1, 1);
    const linear = (level) => (level <= 0.04045 ? level / 12.92 : ((level + 0.055) / 1.055) ** 2.4);
    const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data].map((level) => linear(level / 255));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
  };
  const grounds = (node) => (node ? [...grounds(node.parentElement), getComputedStyle(node).backgroundColor] : []);
  const shown = [...document.querySelectorAll("body *")].filter((node) => node.checkVisibility() && !node.closest(".xterm"));
  return shown.flatMap((node) => {
    const { width, height } = node.getBoundingClientRect();
    const isControl = node.matches("button, input, textarea, summary, a:not(#stage a)");
    const hasInk = node.matches("svg, input, textarea") || [...node.childNodes].some((child) => child.data?.trim());
    const { color } = getComputedStyle(node, node.placeholder ? "::placeholder" : null);
    const pair = hasInk ? [light(grounds(node)), light([color])] : [];
    const isFaint = hasInk && Math.max(...pair) / Math.min(...pair) < 4.5;
    const what = node.outerHTML.slice(0, 80);
    return [isControl && Math.min(width, height) < 44 && `small: ${what}`, isFaint && `faint: ${what}`].filter(Boolean);
  });
}
