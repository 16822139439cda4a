// persist's sidebar, commands and notifications. It only shows and asks: every decision is the command's.

import { createHash } from "node:crypto";
import * as vscode from "vscode";
import { alerts } from "./alerts";
import { api } from "./api";
import { Attention } from "./attention";
import * as cli from "./cli";
import { registerCommands } from "./commands";
import { Health } from "./health";
import { offerInstall } from "./install";
import { reporting } from "./messages";
import { offerChosenShell, watchForPlainShells } from "./profile";
import { Projects } from "./project";
import { Search } from "./search";
import { Sessions, folders } from "./sessions";
import { Settings } from "./settings/view";
import { Sidebar } from "./sidebar";
import { Store } from "./store";
import { Tabs } from "./tabs/tabs";
import type { PersistApi } from "./types";

export function activate(context: vscode.ExtensionContext): PersistApi {
  const sessions = new Sessions(new Store(context, "heard"));
  const tabs = new Tabs(sessions, new Store(context, `layouts/${workspaceId()}`), new Store(context, `panes/${workspaceId()}`));
  const projects = new Projects(sessions, tabs);
  const health = new Health(sessions);
  const attention = new Attention(new Store(context, "looked"));
  const search = new Search(sessions);
  const offer = (added = vscode.workspace.workspaceFolders ?? []): void => {
    if (cli.locate() !== undefined) added.forEach((folder) => reporting(projects.offer(folder)));
  };
  let hasResumed = false;
  // Any terminal would put the question of trust to the user again.
  const resume = async (): Promise<void> => {
    if (!vscode.workspace.isTrusted || hasResumed) return;
    hasResumed = true;
    await tabs.resume(vscode.workspace.getConfiguration("persist").get("reopenTabs", true));
    context.subscriptions.push(watchForPlainShells());
    offer();
    await offerChosenShell(context);
  };
  const listed = sessions.refresh();
  context.subscriptions.push(
    sessions,
    tabs,
    health,
    attention,
    search,
    new Sidebar(sessions, attention),
    new Settings(health, sessions),
    alerts(sessions, tabs, attention, projects),
    registerCommands({ context, sessions, tabs, projects, health, attention, search }),
    vscode.workspace.onDidGrantWorkspaceTrust(() => reporting(listed.then(resume))),
    vscode.workspace.onDidChangeWorkspaceFolders(({ added }) => offer(added)),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("persist.path")) void sessions.refresh();
    }),
  );
  reporting(listed.then(resume));
  reporting(offerInstall(context));
  return api(sessions);
}

function workspaceId(): string {
  return createHash("sha256").update(vscode.workspace.workspaceFile?.path ?? folders().join()).digest("hex").slice(0, 16);
}
