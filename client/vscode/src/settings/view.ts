// The settings view: the supervisor's health, and controls for config.toml, the phone, the web page, remote access and the extension.

import { unwatchFile, watchFile } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import * as vscode from "vscode";
import * as cli from "../cli";
import { survival, type Health } from "../health";
import { ask, describe, reporting, sentence } from "../messages";
import type { Sessions } from "../sessions";
import { phoneRows } from "./phone";
import { remoteRows } from "./remote";
import type { Row } from "./row";
import { webRows } from "./web";

type Value = string | number | boolean | string[];

interface Setting {
  label: string;
  help: string;
  isSize?: boolean;
}

/** A key that is not here is shown by its name. */
const SETTINGS: Partial<Record<string, Setting>> = {
  history_lines: { label: "Scrollback", help: "The lines that a new session repaints when you return." },
  history_bytes: { label: "Scrollback in memory", help: "How much of that a new session keeps in memory, from 64K to 128M.", isSize: true },
  log_size: { label: "Log of a session", help: "What a new session's log may take on disk, such as 256M.", isSize: true },
  log_total: { label: "Logs in all", help: "What all logs together may take on disk, such as 2G.", isSize: true },
  detach_key: { label: "Detach key", help: "For persist attach: Ctrl with one character, such as C-], or none." },
  switch_key: { label: "Switch key", help: "For persist attach: opens the list of sessions. A key such as C-], or none." },
  enter_delay: { label: "Delay before Enter", help: "Between text that a script sends and its Enter, such as 150ms." },
  hosts: { label: "Other machines", help: "As ssh knows them, with commas between." },
  "notify.away_after": { label: "Away after", help: "A session that you have typed in within this time, such as 30s, is silent." },
  "notify.long_command": { label: "A long command", help: "The end of a command that ran this long, such as 30s, is told." },
  "notify.daily_limit": { label: "Messages a day", help: "The most that go to the phone in any 24 hours." },
  "notify.command": { label: "Command to run", help: "A line for /bin/sh, which gets each notification as JSON." },
};

export class Settings implements vscode.TreeDataProvider<Row>, vscode.Disposable {
  private readonly emitter = new vscode.EventEmitter<undefined>();
  readonly onDidChangeTreeData = this.emitter.event;
  private readonly view = vscode.window.createTreeView("persist.settingsView", { treeDataProvider: this });
  private readonly listeners: vscode.Disposable[];
  private watcher?: vscode.Disposable;

  constructor(
    private readonly health: Health,
    private readonly sessions: Sessions,
  ) {
    this.listeners = [
      health.onDidChange(() => this.refresh()),
      this.view.onDidChangeVisibility(() => this.refresh()),
      vscode.window.onDidChangeWindowState(({ focused }) => focused && this.refresh()),
      vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("persist") && this.refresh()),
      vscode.commands.registerCommand("persist.changeSetting", ({ act }: Row) => act && reporting(Promise.resolve().then(act).then(() => this.refresh()))),
    ];
  }

  async getChildren(row?: Row): Promise<Row[]> {
    if (row) return row.children ?? [];
    if (cli.locate() === undefined) return [];
    const [config, phone, web, remote] = await Promise.all([
      this.configRows(),
      phoneRows(),
      webRows(this.health, () => this.refresh()),
      remoteRows(() => this.changed()),
    ]);
    const isNotify = ({ key }: Row): boolean => key?.startsWith("notify.") === true;
    return [
      this.healthRow(),
      { label: "Sessions", children: config.filter((row) => !isNotify(row)) },
      { label: "Notifications", children: [...phone, ...config.filter(isNotify)] },
      { label: "Web page", children: web },
      { label: "Remote access", children: remote },
      { label: "This editor", children: editorRows() },
    ];
  }

  getTreeItem(row: Row): vscode.TreeItem {
    const { Collapsed, Expanded, None } = vscode.TreeItemCollapsibleState;
    const { label, description, tooltip, icon: iconPath } = row;
    const command = row.act && { title: label, command: "persist.changeSetting", arguments: [row] };
    const item = new vscode.TreeItem(label, row.children ? (row.isFolded ? Collapsed : Expanded) : None);
    return Object.assign(item, { description, tooltip, iconPath, command });
  }

  dispose(): void {
    this.watcher?.dispose();
    vscode.Disposable.from(this.view, this.emitter, ...this.listeners).dispose();
  }

  private refresh(): void {
    this.emitter.fire(undefined);
  }

  private healthRow(): Row {
    const { diagnosis } = this.health;
    const act = (): Promise<void> => this.health.show();
    const troubles = (diagnosis?.checks ?? []).filter(({ status }) => status !== "ok");
    const children: Row[] = [
      ...survival(diagnosis).map(({ text, holds }) => ({ label: text, icon: statusIcon(holds ? "ok" : "warn"), act })),
      ...troubles.map(({ status, summary, fix }) => ({ label: sentence(summary), tooltip: [summary, fix].join("\n").trim(), icon: statusIcon(status), act })),
    ];
    const verdict = troubles.some(({ status }) => status === "fail") ? "failing" : troubles.length > 0 ? "with warnings" : "good";
    return { label: "Health", description: diagnosis ? verdict : "checking", children, isFolded: verdict !== "failing" };
  }

  private async configRows(): Promise<Row[]> {
    const file = { label: "Open config.toml", icon: new vscode.ThemeIcon("go-to-file"), act: openConfig };
    try {
      this.watcher ??= this.watch(await configPath());
      const config = await cli.json<Record<string, Value>>(["config"]);
      const keys = [...new Set([...Object.keys(SETTINGS), ...Object.keys(config)])];
      return [...keys.flatMap((key) => (config[key] === undefined ? [] : [this.configRow(key, config[key])])), file];
    } catch (error) {
      return [{ label: "config.toml has a mistake", description: describe(error), tooltip: describe(error), icon: statusIcon("fail"), act: openConfig }];
    }
  }

  private configRow(key: string, value: Value): Row {
    const { label, help, isSize } = SETTINGS[key] ?? { label: key, help: `The value of ${key} in config.toml.` };
    const text = Array.isArray(value) ? value.join(", ") : isSize ? size(Number(value)) : String(value);
    const act = (): Promise<void> => ask({ title: label, prompt: help, value: text }, (answer) => cli.run(["config", "set", key, "--", answer]).then(() => this.changed()));
    return { key, label, description: text || "none", tooltip: help, act };
  }

  private changed(): void {
    this.refresh();
    void this.sessions.reachHosts();
  }

  /** Polled, because the editor's watcher needs the folder to exist. */
  private watch(path: string): vscode.Disposable {
    const listener = (): void => this.changed();
    watchFile(path, { interval: 1000, persistent: false }, listener);
    return new vscode.Disposable(() => unwatchFile(path, listener));
  }
}

function editorRows(): Row[] {
  const settings = vscode.workspace.getConfiguration("persist");
  const change = (key: string, value: unknown): Thenable<void> => {
    const isWorkspaces = settings.inspect(key)?.workspaceValue !== undefined;
    return settings.update(key, value, !isWorkspaces);
  };
  const toggle = (key: string, label: string): Row => {
    const isOn = settings.get<boolean>(key);
    return { label, description: isOn ? "on" : "off", act: () => change(key, !isOn) };
  };
  const pickPolicy = async (): Promise<void> => {
    const policy = await vscode.window.showQuickPick(["ask", "always", "never"], { title: "Start a project's sessions when its folder opens" });
    if (policy) await change("startProject", policy);
  };
  return [
    toggle("reopenTabs", "Reopen tabs"),
    toggle("notifications", "Pop-up notifications"),
    { label: "Start a project's sessions", description: settings.get<string>("startProject"), act: pickPolicy },
  ];
}

function statusIcon(status: string): vscode.ThemeIcon {
  const [id, color] = { ok: ["pass", "testing.iconPassed"], warn: ["warning", "list.warningForeground"] }[status] ?? [];
  return new vscode.ThemeIcon(id ?? "error", new vscode.ThemeColor(color ?? "list.errorForeground"));
}

/** As config.toml spells it, and exactly. */
function size(bytes: number): string {
  const power = [4, 3, 2, 1].find((power) => bytes % 1024 ** power === 0) ?? 0;
  return `${bytes / 1024 ** power}${" KMGT".charAt(power).trim()}`;
}

async function configPath(): Promise<string> {
  return (await cli.run(["config", "--path"])).trimEnd();
}

async function openConfig(): Promise<void> {
  const path = await configPath();
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  await writeFile(path, "", { flag: "a", mode: 0o600 }).catch(() => undefined);
  await vscode.window.showTextDocument(vscode.Uri.file(path));
}
