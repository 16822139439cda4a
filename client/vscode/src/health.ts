// The supervisor's health in the status bar, as `persist doctor` judges it.

import * as vscode from "vscode";
import * as cli from "./cli";
import { describe, plain, reporting } from "./messages";
import type { Sessions } from "./sessions";

interface Check {
  id?: string;
  status: "ok" | "warn" | "fail";
  summary: string;
  fix: string | null;
}

interface Diagnosis {
  survives?: Record<string, boolean>;
  checks: Check[];
}

export class Health implements vscode.Disposable {
  private readonly item = vscode.window.createStatusBarItem("persist.health", vscode.StatusBarAlignment.Left);
  private readonly report = vscode.window.createOutputChannel("persist");
  private readonly listener: vscode.Disposable;
  private symptoms?: string;
  private hasAskedForSetup = false;

  constructor(sessions: Sessions) {
    this.item.name = "persist";
    this.item.command = "persist.doctor";
    // The doctor is asked again only when something has changed for the better or the worse.
    this.listener = sessions.onDidChange(() => {
      const { fault, sessions: local } = sessions.local;
      const symptoms = JSON.stringify([fault, local.some((session) => session.unsaved), local.length > 0]);
      if (symptoms !== this.symptoms) void this.check();
      this.symptoms = symptoms;
    });
  }

  async check(): Promise<void> {
    const { survives = {}, checks } = await diagnose();
    const failing = checks.find(({ status }) => status === "fail");
    const troubles = checks.filter(({ status }) => status !== "ok").map(({ summary }) => summary);
    const survival = Object.entries(survives).map(([what, does]) => `${does ? "Survives" : "Does not survive"} a ${what}`);
    this.item.text = `$(${failing ? "error" : troubles.length > 0 ? "warning" : "pass"}) persist`;
    this.item.backgroundColor = failing && new vscode.ThemeColor("statusBarItem.errorBackground");
    this.item.tooltip = [...survival, ...troubles].join("\n");
    this.item.show();
    const lines = checks.map(({ status, summary, fix }) => `${status.padEnd(5)}${summary}${fix ? `\n     ${fix}` : ""}`);
    this.report.replace([...survival, "", ...lines, ""].join("\n"));
    const outdated = checks.find(({ id }) => id === "editor-setup");
    if (outdated && !this.hasAskedForSetup) reporting(askForSetup(outdated));
    this.hasAskedForSetup ||= outdated !== undefined;
  }

  async show(): Promise<void> {
    await this.check();
    this.report.show();
  }

  dispose(): void {
    vscode.Disposable.from(this.item, this.report, this.listener).dispose();
  }
}

async function askForSetup({ summary, fix }: Check): Promise<void> {
  const choice = await vscode.window.showWarningMessage(plain(`${summary}. To mend it, run: ${fix ?? ""}`), "Set Up Again");
  if (choice !== undefined) await vscode.commands.executeCommand("persist.setup");
}

async function diagnose(): Promise<Diagnosis> {
  try {
    // It reports even when its exit status says that a check failed.
    const { stdout, stderr } = await cli.finish(cli.start(["doctor", "--json"]));
    if (stdout === "") throw new Error(cli.complaint(stderr));
    return JSON.parse(stdout) as Diagnosis;
  } catch (error) {
    return { checks: [{ status: "fail", summary: describe(error), fix: null }] };
  }
}
