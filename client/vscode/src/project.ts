// Starting the sessions that a folder's project file declares.

import { existsSync } from "node:fs";
import { join } from "node:path";
import * as vscode from "vscode";
import * as cli from "./cli";
import { COLORS, colorOf, nameOf } from "./looks";
import { plain } from "./messages";
import type { Sessions } from "./sessions";
import type { Tabs } from "./tabs/tabs";
import type { Session } from "./types";

const FILES = [".persist.toml", ".carryon.json"];

interface Declared {
  name: string;
  declared: string;
  action: "started" | "would_start" | "running" | "failed" | "undeclared";
}

export class Projects {
  /** Resolves when the sessions that are being started have their tabs. */
  started: Promise<unknown> = Promise.resolve();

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

  start(folder: vscode.WorkspaceFolder): Promise<void> {
    const starting = this.started.then(() => this.startAndOpen(folder));
    this.started = starting.catch(() => undefined);
    return starting;
  }

  /** Opens those that started, even if another did not. */
  private async startAndOpen(folder: vscode.WorkspaceFolder): Promise<void> {
    if (!vscode.workspace.isTrusted) {
      throw new Error("A project file's commands are run only in a trusted workspace.");
    }
    try {
      await cli.runInTerminal(["up"], folder.uri.fsPath);
    } finally {
      const declared = (await plan(folder)).filter(({ action }) => action !== "undeclared");
      await this.sessions.local.reload();
      const { sessions } = this.sessions.local;
      const members = declared.flatMap(({ name }) => sessions.filter((session) => session.name === name));
      warnOfColors(members);
      await this.tabs.openGroups(inGroups(members));
    }
  }
}

function inGroups(sessions: Session[]): Session[][] {
  const keyOf = (session: Session): string | Session => session.tags.group ?? session;
  return [...new Set(sessions.map(keyOf))].map((key) => sessions.filter((session) => keyOf(session) === key));
}

function warnOfColors(sessions: Session[]): void {
  const unknown = sessions.filter((session) => session.tags.color !== undefined && colorOf(session) === undefined);
  if (unknown.length === 0) return;
  const which = unknown.map((session) => `"${session.tags.color ?? ""}" (${nameOf(session)})`).join(", ");
  void vscode.window.showWarningMessage(plain(`A tab cannot have the colour ${which}. The project file may use ${COLORS.join(", ")}.`));
}

function plan(folder: vscode.WorkspaceFolder): Promise<Declared[]> {
  return cli.json(["up", "--dry-run"], { cwd: folder.uri.fsPath });
}
