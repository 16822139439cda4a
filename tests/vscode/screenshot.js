// Takes docs/images/vscode.png: `tests/run vscode` once, then `tests/suites/vscode screenshot.js` with PERSIST_BIN_DIR set.

import { Editor } from "./editor.js";
import { Machine, eventually } from "./machine.js";

const PROJECT = `[[session]]
name = "web"
command = "python3 -m http.server --bind 127.0.0.1 0"
restart = "on-failure"
color = "green"
icon = "server"
group = "dev"

[[session]]
name = "shell"
group = "dev"
`;

const machine = new Machine();
const editor = await Editor.launch();
const { page } = editor;
try {
  machine.write("shop/.persist.toml", PROJECT);
  machine.write("blog/migrate", "printf 'Drop the old tables? '; read -r answer");
  machine.configure({
    "persist.startProject": "always",
    "editor.minimap.enabled": false,
    "breadcrumbs.enabled": false,
    "remote.autoForwardPorts": false,
    "files.associations": { "*.toml": "ini" },
    "terminal.integrated.fontSize": 13,
  });
  machine.installExtension("../../client/vscode/persist.vsix");
  await machine.startServer();
  machine.persist("setup", "vscode");
  await page.setViewportSize({ width: 1280, height: 620 });
  await editor.open(machine.url("shop"));
  await page.getByText(".persist.toml").click();
  await page.getByRole("tab", { name: /^persist/ }).click();
  await page.locator(".sidebar .pane-header", { hasText: "Settings" }).locator(".title").click();
  await editor.waitForTabs(2);

  const port = await eventually("the server", () => /port (\d+)/.exec(machine.persist("read", "shop-web"))?.[1]);
  machine.persist("clear", "shop-web");
  await editor.enter(`curl -sfI localhost:${port} | head -1`);
  await editor.enter(`curl -sf localhost:${port}/cart`);
  await editor.enter("ls src");
  machine.run("persist", ["new", "backup", "--", "sleep", "6h"], "blog");
  machine.run("persist", ["new", "build", "--", "sh", "-c", "test -d posts"], "blog");
  await editor.notification("build failed").waitFor();
  await editor.command("Notifications: Clear All Notifications");
  machine.run("persist", ["new", "migrate", "--", "sh", "migrate"], "blog");
  await editor.row("migrate").getByText("needs an answer").waitFor();
  await editor.command("Notifications: Clear All Notifications");
  await editor.focus();
  await page.mouse.move(0, 0);
  await page.screenshot({ path: "../../docs/images/vscode.png", animations: "disabled" });
} finally {
  await Promise.all([editor.browser.close(), machine.destroy()]);
}
