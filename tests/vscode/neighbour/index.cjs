const fs = require("node:fs");
const { window, workspace, commands } = require("vscode");

const integrationOf = (terminal) =>
  terminal.shellIntegration ??
  new Promise((resolve) => window.onDidChangeTerminalShellIntegration((event) => event.terminal === terminal && resolve(event.shellIntegration)));

/** The terminals that this extension shows. Their line is spelt apart, so that a test does not take it for its tab's. */
const own = new Set();

/** First as the old Python extension does it, then as the new one. */
async function activate(terminal) {
  if (terminal.creationOptions.hideFromUser) return;
  const greeting = `${workspace.workspaceFolders[0].uri.fsPath}/greeting`;
  if (fs.existsSync(greeting)) terminal.sendText(fs.readFileSync(greeting, "utf8"));
  terminal.sendText("source .venv/bin/activate");
  (await integrationOf(terminal)).executeCommand(".", [own.has(terminal) ? "./.venv/bin/activate" : ".venv/bin/activate"]);
}

/** Each writes the name of the session that it ran in to a file. */
const line = (file) => `echo $PERSIST_SESSION $VIRTUAL_ENV >${file}`;
const runAtPrompt = async (terminal, file) => (await integrationOf(terminal)).executeCommand(line(file));

function shown(name) {
  const terminal = window.createTerminal(name);
  own.add(terminal);
  terminal.show();
  return terminal;
}

exports.activate = () => {
  window.terminals.forEach(activate);
  window.onDidOpenTerminal(activate);
  const env = { GIT_EDITOR: ":", GIT_PAGER: "cat", GIT_MERGE_AUTOEDIT: "no" };
  const actions = {
    copilot: () => runAtPrompt(window.createTerminal({ hideFromUser: true, env }), "copilot"),
    hidden: () => runAtPrompt(window.createTerminal({ hideFromUser: true }), "hidden"),
    atOnce: () => shown("at once").sendText(line("atOnce")),
    atPrompt: () => runAtPrompt(shown("at the prompt"), "atPrompt"),
    nothing: () => shown("nothing"),
  };
  Object.entries(actions).forEach(([name, action]) => commands.registerCommand(`neighbour.${name}`, () => void action()));
};
