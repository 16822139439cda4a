// Takes docs/images/vscode-team.png, in the way that screenshot.js says.

import { Editor } from "./editor.js";
import { Machine, eventually } from "./machine.js";

const TEAM = String.raw`start() {
    tmux split-window -h "sh $1.sh" \; select-pane -T "$1" -P "fg=$2"
}
start migrate magenta
start tests blue
start server green
tmux select-pane -t "$TMUX_PANE"
`;

const machine = new Machine();
const editor = await Editor.launch();
const { page } = editor;
try {
  machine.write("shop/team.sh", TEAM);
  machine.write("shop/server.sh", "~/.local/bin/persist report working; python3 -m http.server --bind 127.0.0.1 0");
  machine.write("shop/tests.sh", "python3 -Bm unittest -v && ~/.local/bin/persist report done passed; sleep 600");
  machine.write("shop/test_cart.py", "import unittest\nclass Cart(unittest.TestCase):\n    def test_sum(self): assert sum([1, 2]) == 3\n");
  machine.write("shop/migrate.sh", "printf 'Drop the old tables? [y/N] '; read -r answer");
  machine.configure({ "editor.minimap.enabled": false, "breadcrumbs.enabled": false, "remote.autoForwardPorts": false, "persist.notifications": false });
  machine.installExtension("../../client/vscode/persist.vsix");
  machine.persist("setup", "vscode");
  machine.persist("tmux", "enable", "--sessions");
  await machine.startServer();
  await page.setViewportSize({ width: 1600, height: 620 });
  await editor.open(machine.url("shop"));
  await editor.waitForProfile("persist");
  await page.getByText("team.sh").click();
  await page.getByRole("tab", { name: /^persist/ }).click();
  await page.locator(".sidebar .pane-header", { hasText: "Settings" }).locator(".title").click();
  await editor.newTerminal();
  await eventually("git's variables", () => machine.variables("shop-1").includes("GIT_ASKPASS="));
  await editor.enter("sh team.sh");
  await editor.waitForPanel(["┌ bash *", "├ server Green", "├ tests Blue", "└ migrate Magenta"]);
  await editor.row("migrate").getByText("needs an answer").waitFor();
  await page.mouse.move(0, 0);
  await page.screenshot({ path: "../../docs/images/vscode-team.png", animations: "disabled" });
} finally {
  await Promise.all([editor.browser.close(), machine.destroy()]);
}
