// The tree of sessions, by machine and workspace.

import { homedir } from "node:os";
import { basename } from "node:path";
import * as vscode from "vscode";
import type { Attention, Need } from "./attention";
import * as cli from "./cli";
import { colorOf, nameOf } from "./looks";
import { doing, isLive, isOurs, type Sessions } from "./sessions";
import { windowKey } from "./tmux";
import type { Agent, Session } from "./types";

interface Group {
  host?: string;
  workspace: string;
  members: (Session | Split)[];
}

/** A tmux window that has several panes. */
interface Split {
  key: string;
  name: string;
  members: Session[];
}

interface Unreachable {
  host?: string;
  fault: string;
}

type Node = Group | Split | Unreachable | Session;

export class Sidebar implements vscode.TreeDataProvider<Node>, vscode.Disposable {
  private readonly emitter = new vscode.EventEmitter<Node[] | undefined>();
  readonly onDidChangeTreeData = this.emitter.event;
  private readonly view = vscode.window.createTreeView("persist.sessions", { treeDataProvider: this });
  private readonly listeners: vscode.Disposable[];
  private roots: Node[] = [];
  private shape?: string;
  /** Each session's row as the view has it, and what that shows. */
  private rows = new Map<string, { node: Session; shown: string }>();

  constructor(
    private readonly sessions: Sessions,
    private readonly attention: Attention,
  ) {
    this.listeners = [
      sessions.onDidChange(() => this.update()),
      attention.onDidChange(() => this.update()),
      vscode.workspace.onDidChangeWorkspaceFolders(() => this.update()),
    ];
  }

  getChildren(node?: Node): Node[] {
    if (node === undefined) return this.roots;
    return "members" in node ? node.members : [];
  }

  private arrange(): Node[] {
    // With nothing in it, the view has room to say how to get the command.
    if (cli.locate() === undefined) return [];
    const groups = new Map<string, Group>();
    const sorted = this.attention.sorted(this.sessions.all);
    const placed = new Set<Session>();
    for (const session of sorted) {
      if (placed.has(session)) continue;
      const { host, workspace } = session;
      const group = groups.get(keyOf(session)) ?? { host, workspace, members: [] };
      const member = this.splitOf(session, sorted) ?? session;
      sessionsIn(member).forEach((pane) => placed.add(pane));
      groups.set(keyOf(session), { ...group, members: [...group.members, member] });
    }
    const rank = (group: Group): number => (sessionsIn(group).some(isOurs) ? 0 : group.host === undefined ? 1 : 2);
    const lost = [...this.sessions.feeds.values()].flatMap(({ host, fault }) => (fault ? [{ host, fault }] : []));
    return [...[...groups.values()].sort((a, b) => rank(a) - rank(b) || keyOf(a).localeCompare(keyOf(b))), ...lost];
  }

  private splitOf(session: Session, sorted: Session[]): Split | undefined {
    const window = this.sessions.windowOf(session);
    const members = sorted.filter((other) => window && this.sessions.windowOf(other) === window);
    return window && members.length > 1 ? { key: windowKey(window), name: `${window.session}:${window.index}`, members } : undefined;
  }

  getTreeItem(node: Node): vscode.TreeItem {
    if ("key" in node) return splitItem(node);
    if ("members" in node) return groupItem(node);
    return "fault" in node ? unreachableItem(node) : sessionItem(node, this.attention.needOf(node));
  }

  dispose(): void {
    vscode.Disposable.from(this.view, this.emitter, ...this.listeners).dispose();
  }

  private update(): void {
    const value = this.sessions.all.filter((session) => this.attention.needOf(session)).length;
    this.view.badge = value === 0 ? undefined : { value, tooltip: value === 1 ? "1 session needs you" : `${value} sessions need you` };
    void vscode.commands.executeCommand("setContext", "persist.missing", cli.locate() === undefined);
    // While the whole tree is being redrawn, a click or an open menu loses its row. So mostly only rows are.
    const roots = this.arrange();
    const shape = JSON.stringify(roots, (_, value: unknown) => (value as Partial<Session> | undefined)?.id ?? value);
    const rows = roots.flatMap(sessionsIn).map((node) => ({ node, shown: this.appearance(node) }));
    if (shape !== this.shape) {
      [this.roots, this.shape] = [roots, shape];
      this.rows = new Map(rows.map((row) => [row.node.id, { ...row }]));
      this.emitter.fire(undefined);
      return;
    }
    const changed = rows.flatMap(({ node, shown }) => {
      const row = this.rows.get(node.id);
      if (row === undefined || row.shown === shown) return [];
      row.shown = shown;
      return [Object.assign(row.node, node)];
    });
    if (changed.length > 0) this.emitter.fire(changed);
  }

  private appearance(session: Session): string {
    return JSON.stringify([session, this.attention.needOf(session), isOurs(session)]);
  }
}

function sessionsIn(node: Node): Session[] {
  return "members" in node ? node.members.flatMap(sessionsIn) : "fault" in node ? [] : [node];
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

function splitItem({ key, name, members }: Split): vscode.TreeItem {
  return item({
    id: key,
    label: name,
    description: `${members.length} panes`,
    tooltip: "A tmux window. Click to open its panes side by side.",
    iconPath: new vscode.ThemeIcon("split-horizontal"),
    collapsibleState: vscode.TreeItemCollapsibleState.Expanded,
    command: { title: "Open", command: "persist.openWindow", arguments: [key] },
  });
}

function unreachableItem({ host, fault }: Unreachable): vscode.TreeItem {
  const iconPath = new vscode.ThemeIcon("debug-disconnect", new vscode.ThemeColor("list.errorForeground"));
  return item({ label: host ?? "This machine", description: fault, tooltip: fault, iconPath });
}

function sessionItem(session: Session, need?: Need): vscode.TreeItem {
  const flags = [
    "session",
    isLive(session) && "live",
    session.boot ? "boot" : "manual",
    session.host === undefined && !isOurs(session) && "foreign",
    session.workspace !== "" && "associated",
  ];
  return item({
    id: session.id,
    label: nameOf(session),
    description: summary(session, need),
    tooltip: details(session),
    iconPath: iconOf(session, need),
    contextValue: flags.filter(Boolean).join(" "),
    command: { title: "Open", command: "persist.open", arguments: [session] },
  });
}

export function summary(session: Session, need?: Need): string {
  const { state, exit_code, clients, agent } = session;
  const ended = state === "exited" && exit_code !== null ? `exited ${exit_code}` : state;
  if (state === "running" && agent && agent.state !== "unknown") {
    // No event tells of a new message, so that of a turn under way may be stale.
    const message = agent.state === "working" ? null : agent.message;
    return `${agentState(agent)} · ${message ?? doing(session)}`;
  }
  const audience = clients === 0 ? "detached" : clients === 1 ? "1 client" : `${clients} clients`;
  return `${state === "running" ? (need ?? audience) : ended} · ${doing(session)}`;
}

function agentState({ state, kind }: Agent): string {
  if (state !== "blocked") return state;
  return kind === "permission" ? "needs permission" : kind === "auth" ? "needs a login" : "needs an answer";
}

function iconOf(session: Session, need?: Need): vscode.ThemeIcon {
  const icon = (id: string, color: string): vscode.ThemeIcon => new vscode.ThemeIcon(id, new vscode.ThemeColor(color));
  if (need === "waiting") return icon("bell-dot", "list.warningForeground");
  if (need === "failed") return icon("error", "list.errorForeground");
  if (need === "done") return icon("pass-filled", "testing.iconPassed");
  const color = colorOf(session);
  const id = session.agent?.state === "working" ? "loading~spin" : (session.tags.icon ?? "terminal");
  switch (session.state) {
    case "running":
      return new vscode.ThemeIcon(id, color === undefined ? undefined : new vscode.ThemeColor(color));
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
  const { host, cwd, agent, last_command: last } = session;
  const rows = {
    Session: session.name,
    Host: host,
    State: session.state === "running" ? session.state : `${session.state} (${session.reason ?? "unknown"})`,
    Agent: agent && `${agent.name}, ${agentState(agent)} since ${new Date(agent.since).toLocaleTimeString()}`,
    Says: agent?.message,
    Waiting: !agent && session.waiting && (session.waiting.message ?? "for input"),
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
