const vscode = require("vscode");

exports.activate = () =>
  vscode.commands.registerCommand("probe.run", async () => {
    const persist = vscode.extensions.getExtension("persist.persist").exports;
    const exited = new Promise((resolve) => persist.onEvent((event) => event.type === "exited" && resolve(event)));
    const command = ["sh", "-c", 'read -r word; echo "$GREETING $word"'];
    const { name } = await persist.create("probe", { command, env: { GREETING: "hello" } });
    const { cursor } = await persist.send(name, "--there", { enter: true });
    const { session } = await exited;
    const { text } = await persist.read(name, { since: cursor });
    const { state } = (await persist.list()).find((listed) => listed.name === name);
    vscode.window.showInformationMessage(`${session} ${state}: ${text.trim().split("\n").at(-1)}`);
  });
