// Starting the sessions that a folder's project file declares.

import { existsSync } from "node:fs";
import { join } from "node:path";
import * as vscode from "vscode";
import * as cli from "./cli";
import { plain } from "./messages";
import type { Sessions } from "./sessions";
import type { Tabs } from "./tabs";

const FILES = [".persist.toml", ".carryon.json"];

interface Declared {
  name: string;
  declared: string;
  action: "started" | "would_start" | "running" | "failed" | "undeclared";
}

export class Projects {
  constructor(
    private readonly sessions: Sessions,
    private readonly tabs: Tabs,
  ) {}

  /** For a folder that has just been opened, or trusted. */
  async offer(folder: vscode.WorkspaceFolder): Promise<void> {
    const settings = vscode.workspace.getConfiguration("persist", folder);
    const policy = settings.get<string>("startProject");
    const hasFile = FILES.some((name) => existsSync(join(folder.uri.fsPath, name)));
    if (!hasFile || policy === "never" || !vscode.workspace.isTrusted) return;
    const missing = (await plan(folder)).filter(({ action }) => action === "would_start");
    if (missing.length === 0) return;
    const question = `Start the sessions that ${folder.name} declares? ${missing.map((s) => s.declared).join(", ")}`;
    if (policy === "always" || (await vscode.window.showInformationMessage(plain(question), "Start"))) {
      await this.start(folder);
    }
  }

  /** Opens those that started, even if another did not. */
  async start(folder: vscode.WorkspaceFolder): Promise<void> {
    if (!vscode.workspace.isTrusted) {
      throw new Error("A project file's commands are run only in a trusted workspace.");
    }
    try {
      await cli.runInTerminal(["up"], folder.uri.fsPath);
    } finally {
      const declared = (await plan(folder)).filter(({ action }) => action !== "undeclared");
      await this.sessions.local.reload();
      const { sessions } = this.sessions.local;
      await this.tabs.openAll(declared.flatMap(({ name }) => sessions.filter((session) => session.name === name)));
    }
  }
}

function plan(folder: vscode.WorkspaceFolder): Promise<Declared[]> {
  return cli.json(["up", "--dry-run"], { cwd: folder.uri.fsPath });
}
