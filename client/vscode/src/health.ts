// The supervisor's health in the status bar, as `persist doctor` judges it.

import * as vscode from "vscode";
import * as cli from "./cli";
import { describe, plain, reporting, sentence } from "./messages";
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

/** What the doctor's verdicts mean, when they hold and when they do not. */
const SURVIVAL: Record<string, [string, string]> = {
  disconnect: ["Sessions survive a disconnect", "Sessions end at a disconnect"],
  logout: ["Sessions survive a logout", "Sessions end when you log out"],
  reboot: ["History survives a reboot", "History is lost at a reboot"],
  boot: ["Sessions can start at boot", "Sessions cannot start at boot"],
};

export function survival(diagnosis?: Diagnosis): { text: string; holds: boolean }[] {
  return Object.entries(SURVIVAL).flatMap(([event, [good, bad]]) => {
    const holds = diagnosis?.survives?.[event];
    return holds === undefined ? [] : [{ text: holds ? good : bad, holds }];
  });
}

export class Health implements vscode.Disposable {
  diagnosis?: Diagnosis;
  private readonly emitter = new vscode.EventEmitter<void>();
  readonly onDidChange = this.emitter.event;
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
    const { checks } = (this.diagnosis = await diagnose());
    this.emitter.fire();
    const failing = checks.find(({ status }) => status === "fail");
    const troubles = checks.filter(({ status }) => status !== "ok").map(({ summary }) => summary);
    const verdicts = survival(this.diagnosis).map(({ text }) => text);
    this.item.text = `$(${failing ? "error" : troubles.length > 0 ? "warning" : "pass"}) persist`;
    this.item.backgroundColor = failing && new vscode.ThemeColor("statusBarItem.errorBackground");
    this.item.tooltip = [...verdicts, ...troubles.map(sentence)].join("\n");
    this.item.show();
    const lines = checks.map(({ status, summary, fix }) => `${status.padEnd(5)}${summary}${fix ? `\n     ${fix}` : ""}`);
    this.report.replace([...verdicts, "", ...lines, ""].join("\n"));
    const outdated = checks.find(({ id }) => id === "editor-setup");
    if (outdated && !this.hasAskedForSetup) reporting(askForSetup(outdated));
    this.hasAskedForSetup ||= outdated !== undefined;
  }

  async show(): Promise<void> {
    await this.check();
    this.report.show();
  }

  dispose(): void {
    vscode.Disposable.from(this.item, this.report, this.emitter, this.listener).dispose();
  }
}

async function askForSetup({ summary, fix }: Check): Promise<void> {
  const choice = await vscode.window.showWarningMessage(plain(`${sentence(summary)}. To mend it, run: ${fix ?? ""}`), "Set Up Again");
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
