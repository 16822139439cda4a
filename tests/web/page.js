// Finding things on the page, and taking pictures of it.

import { join } from "node:path";

export const row = (page, name) => page.locator(".session", { has: page.getByText(name, { exact: true }) });
export const names = (page) => page.locator(".session strong").allTextContents();
export const shows = (page, text) => page.locator("#stage").getByText(text).filter({ visible: true }).first().waitFor();
export const button = (page, name) => page.getByRole("button", { name, exact: true });

export async function open(site, device, name) {
  const page = await site.visit(device);
  await row(page, name).click();
  return page;
}

export async function photograph(page, name) {
  if (!process.env.SCREENSHOTS) return;
  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme });
    await page.waitForTimeout(300);
    await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${colorScheme}.png`) });
  }
}
