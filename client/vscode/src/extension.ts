// persist's sidebar, commands and notifications. It only shows and asks: every decision is the command's.

import * as vscode from "vscode";
import { alerts } from "./alerts";
import { api } from "./api";
import * as cli from "./cli";
import { registerCommands } from "./commands";
import { Health } from "./health";
import { reporting } from "./messages";
import { Projects } from "./project";
import { Sessions } from "./sessions";
import { Sidebar } from "./sidebar";
import { Tabs } from "./tabs";
import type { PersistApi } from "./types";

export function activate(context: vscode.ExtensionContext): PersistApi {
  const sessions = new Sessions();
  const tabs = new Tabs(sessions, context.workspaceState);
  const projects = new Projects(sessions, tabs);
  const health = new Health(sessions);
  const offer = (folders = vscode.workspace.workspaceFolders ?? []): void => {
    if (cli.locate() !== undefined) folders.forEach((folder) => reporting(projects.offer(folder)));
  };
  // Any terminal would put the question of trust to the user again.
  const resume = async (): Promise<void> => {
    if (!vscode.workspace.isTrusted) return;
    if (vscode.workspace.getConfiguration("persist").get<boolean>("reopenTabs")) await tabs.reopen();
    offer();
  };
  context.subscriptions.push(
    sessions,
    tabs,
    health,
    new Sidebar(sessions),
    alerts(sessions, tabs),
    registerCommands({ context, sessions, tabs, projects, health }),
    vscode.workspace.onDidGrantWorkspaceTrust(() => reporting(resume())),
    vscode.workspace.onDidChangeWorkspaceFolders(({ added }) => offer(added)),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("persist.path")) void sessions.refresh();
    }),
  );
  reporting(sessions.refresh().then(resume));
  return api(sessions);
}
