// The tree of sessions, by machine and workspace.

import { homedir } from "node:os";
import { basename } from "node:path";
import * as vscode from "vscode";
import * as cli from "./cli";
import { doing, isLive, isOurs, type Sessions } from "./sessions";
import { colorOf } from "./tabs";
import type { Session } from "./types";

interface Group {
  host?: string;
  workspace: string;
  members: Session[];
}

interface Unreachable {
  host?: string;
  fault: string;
}

type Node = Group | Unreachable | Session;

export class Sidebar implements vscode.TreeDataProvider<Node>, vscode.Disposable {
  private readonly emitter = new vscode.EventEmitter<undefined>();
  readonly onDidChangeTreeData = this.emitter.event;
  private readonly view = vscode.window.createTreeView("persist.sessions", { treeDataProvider: this });
  private readonly listeners: vscode.Disposable[];

  constructor(private readonly sessions: Sessions) {
    this.listeners = [
      sessions.onDidChange(() => this.update()),
      vscode.workspace.onDidChangeWorkspaceFolders(() => this.update()),
    ];
  }

  getChildren(node?: Node): Node[] {
    if (node) return "members" in node ? node.members : [];
    // With nothing in it, the view has room to say how to get the command.
    if (cli.locate() === undefined) return [];
    const groups = new Map<string, Group>();
    for (const session of this.sessions.all) {
      const { host, workspace } = session;
      const group = groups.get(keyOf(session)) ?? { host, workspace, members: [] };
      groups.set(keyOf(session), { ...group, members: [...group.members, session] });
    }
    const rank = ({ host, members }: Group): number => (members.some(isOurs) ? 0 : host === undefined ? 1 : 2);
    const lost = [...this.sessions.feeds.values()].flatMap(({ host, fault }) => (fault ? [{ host, fault }] : []));
    return [...[...groups.values()].sort((a, b) => rank(a) - rank(b) || keyOf(a).localeCompare(keyOf(b))), ...lost];
  }

  getTreeItem(node: Node): vscode.TreeItem {
    if ("members" in node) return groupItem(node);
    return "fault" in node ? unreachableItem(node) : sessionItem(node);
  }

  dispose(): void {
    vscode.Disposable.from(this.view, this.emitter, ...this.listeners).dispose();
  }

  private update(): void {
    const value = this.sessions.all.filter(wantsAttention).length;
    this.view.badge = value === 0 ? undefined : { value, tooltip: `Sessions that want attention: ${value}` };
    void vscode.commands.executeCommand("setContext", "persist.missing", cli.locate() === undefined);
    this.emitter.fire(undefined);
  }
}

/** A program at its own prompt, in a tab that the user has open, is not news. */
function wantsAttention({ waiting, clients }: Session): boolean {
  return waiting !== null && (waiting.reason === "attention" || clients === 0);
}

function keyOf({ host, workspace }: Group | Session): string {
  return `${host ?? ""}:${workspace}`;
}

function item(fields: Partial<vscode.TreeItem>): vscode.TreeItem {
  return Object.assign(new vscode.TreeItem(""), fields);
}

function groupItem(group: Group): vscode.TreeItem {
  const { host, workspace } = group;
  return item({
    id: keyOf(group),
    label: workspace === "" ? "No workspace" : basename(workspace) || workspace,
    description: host,
    tooltip: workspace,
    iconPath: new vscode.ThemeIcon(host === undefined ? "folder" : "remote"),
    collapsibleState: vscode.TreeItemCollapsibleState.Expanded,
  });
}

function unreachableItem({ host, fault }: Unreachable): vscode.TreeItem {
  const iconPath = new vscode.ThemeIcon("debug-disconnect", new vscode.ThemeColor("list.errorForeground"));
  return item({ label: host ?? "This machine", description: fault, tooltip: fault, iconPath });
}

function sessionItem(session: Session): vscode.TreeItem {
  const flags = [
    "session",
    isLive(session) && "live",
    session.boot ? "boot" : "manual",
    session.host === undefined && !isOurs(session) && "foreign",
    session.workspace !== "" && "associated",
  ];
  return item({
    id: session.id,
    label: session.label ?? session.name,
    description: summary(session),
    tooltip: details(session),
    iconPath: iconOf(session),
    contextValue: flags.filter(Boolean).join(" "),
    command: { title: "Open", command: "persist.open", arguments: [session] },
  });
}

export function summary(session: Session): string {
  const { state, exit_code, clients } = session;
  const ended = state === "exited" && exit_code !== null ? `exited ${exit_code}` : state;
  const audience = clients === 0 ? "detached" : clients === 1 ? "1 client" : `${clients} clients`;
  const status = wantsAttention(session) ? "waiting" : audience;
  return `${state === "running" ? status : ended} · ${doing(session)}`;
}

function iconOf(session: Session): vscode.ThemeIcon {
  const icon = (id: string, color: string): vscode.ThemeIcon => new vscode.ThemeIcon(id, new vscode.ThemeColor(color));
  if (wantsAttention(session)) return icon("bell-dot", "list.warningForeground");
  switch (session.state) {
    case "running":
      return new vscode.ThemeIcon(session.tags.icon ?? "terminal", colorOf(session));
    case "restarting":
      return icon("sync", "list.warningForeground");
    case "interrupted":
      return icon("debug-pause", "list.warningForeground");
    case "exited":
      return session.exit_code === 0 ? icon("pass", "disabledForeground") : icon("error", "list.errorForeground");
    case "stopped":
      return icon("debug-stop", "disabledForeground");
  }
}

function details(session: Session): vscode.MarkdownString {
  const { host, cwd, last_command: last } = session;
  const rows = {
    Session: session.name,
    Host: host,
    State: session.state === "running" ? session.state : `${session.state} (${session.reason ?? "unknown"})`,
    Waiting: session.waiting && (session.waiting.message ?? "for input"),
    Command: doing(session),
    "Last command": last?.line && `${last.line} (exit ${last.exit_code ?? "unknown"})`,
    Directory: host === undefined && `${cwd}/`.startsWith(`${homedir()}/`) ? cwd.replace(homedir(), "~") : cwd,
    Process: session.pid,
    Clients: session.clients,
    Restart: session.restart !== "no" && `${session.restart} (${session.restarts} so far)`,
    "At boot": session.boot && "starts",
    Disk: session.unsaved && "full or failing, so a reboot would lose what is new",
    "Last active": new Date(session.last_activity).toLocaleString(),
  };
  const text = new vscode.MarkdownString();
  for (const [name, value] of Object.entries(rows)) {
    if (value || value === 0) text.appendMarkdown(`**${name}:** `).appendText(String(value)).appendMarkdown("  \n");
  }
  return text;
}
