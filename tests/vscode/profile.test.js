// The terminal profile alone.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { Editor } from "./editor.js";
import { DATA, Machine, eventually } from "./machine.js";
import { testSurvival } from "./survival.js";

const machine = new Machine();
const editor = await Editor.launch();
const { page } = editor;
const SHELLS = ["zsh", "fish"];

before(async () => {
  const env = { PERSIST_WORKSPACE: "${workspaceFolder}" };
  const profiles = SHELLS.flatMap((shell) => [
    [`persist ${shell}`, { path: machine.program, args: ["shell", "--", shell], env }],
    [`back to ${shell}`, { path: machine.program, args: ["shell", "--session", shell] }],
  ]);
  profiles.push(["back to outside", { path: machine.program, args: ["shell", "--session", "outside"] }]);
  const mine = JSON.stringify({ "terminal.integrated.profiles.linux": Object.fromEntries(profiles) }, null, 2);
  machine.write(`${DATA}/Machine/settings.json`, `// Mine.\n${mine}`);
  machine.persist("setup", "vscode");
  await machine.startServer();
  await editor.open(machine.url("shop"));
});

after(() => Promise.all([editor.browser.close(), machine.destroy()]));

testSurvival(machine, editor, async () => {
  // The panel was open, so VS Code starts one terminal by itself.
  await editor.waitForTabs(1);
  await editor.newTerminal();
});

for (const shell of SHELLS) {
  test(`${shell} has the user's files, decorations, trusted reruns and \`persist run\``, editor.step(async () => {
    await editor.newTerminal(`persist ${shell}`);
    await editor.enter("echo from $RC; cd src");
    await editor.enter("false");
    await editor.waitForDecorations({ success: 1, error: 1 });
    machine.persist("rename", machine.sessions().find(({ command }) => command[0] === shell).name, shell);

    await editor.command("Terminal: Kill the Active Terminal Instance");
    await eventually("the hang-up", () => machine.status(shell).clients === 0);
    await editor.newTerminal(`back to ${shell}`);
    await editor.waitForDecorations({ success: 1, error: 1 });
    await editor.rerun(editor.decorations("success"));
    await editor.waitForText(new RegExp(`^from ${shell}rc$[^]*^from ${shell}rc$`, "m"));

    assert.equal(machine.persist("run", shell, "--", "basename $PWD"), "src\n");
    assert.throws(() => machine.persist("run", shell, "--", "sh -c 'exit 7'"), { status: 7 });
  }));
}

test("a shell that was made outside the editor gets `code` and decorations in a tab", editor.step(async () => {
  machine.write("shop/outside.txt", "");
  machine.run("persist", ["new", "outside"], "shop");
  assert.equal(machine.persist("run", "outside", "--", "echo ${TERM_PROGRAM-none}"), "none\n");
  await editor.newTerminal("back to outside");

  await editor.enter("true");
  await editor.enter("false");
  await eventually("its decoration", async () => (await editor.decorations("error").count()) === 1);
  await editor.enter("code-server outside.txt");

  await page.locator(".editor .tab", { hasText: "outside.txt" }).waitFor();
}));

test("`persist run` works in a bash tab, also after an empty line", editor.step(async () => {
  machine.persist("keys", "shop-3", "Enter");
  assert.equal(machine.persist("run", "shop-3", "--", "echo $RC"), "bashrc\n");
  assert.throws(() => machine.persist("run", "shop-3", "--", "(exit 7)"), { status: 7 });
}));

test("a shell that was chosen with Select Default Profile is the one that set-up keeps, and tasks run", editor.step(async () => {
  machine.persist("setup", "vscode", "--undo");
  await editor.waitForProfile("persist", false);
  await editor.command("Terminal: Select Default Profile");
  await page.getByPlaceholder("Select your default terminal profile").waitFor();
  await editor.pick("zsh");
  await eventually("the choice", () => machine.read(`${DATA}/User/settings.json`).includes('"zsh"'));

  assert.match(machine.persist("setup", "vscode"), /run \S*zsh$/m);

  await editor.waitForProfile("persist");
  await editor.newTerminal();
  await editor.enter("echo $RC in $PERSIST_SESSION");
  await editor.waitForText(/^zshrc in shop-\d$/m);

  // This is what set-up gives a desktop editor, whose settings also reach other machines.
  const settings = machine.read(`${DATA}/Machine/settings.json`);
  machine.write(`${DATA}/Machine/settings.json`, settings.replace(/(automationProfile.linux": {\s*"path": )"[^"]*"/, '$1"${env:SHELL}"'));
  const task = { label: "greet", type: "shell", command: "echo task in $0 $PERSIST_SESSION.", problemMatcher: [], group: { kind: "build", isDefault: true } };
  machine.write("shop/.vscode/tasks.json", JSON.stringify({ version: "2.0.0", tasks: [task] }));
  await editor.reopen(machine.url("shop"));
  await editor.command("Tasks: Run Build Task");
  await editor.waitForText(/^task in \/bin\/bash \.$/m);
}));
