// Searching all that the sessions have printed, and showing a hit among the lines around it.

import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { text as readAll } from "node:stream/consumers";
import * as vscode from "vscode";
import * as cli from "./cli";
import { describe, reporting } from "./messages";
import type { Sessions } from "./sessions";

const SCHEME = "persist-log";
/** The search waits this long for the next key. */
const TYPING_MS = 200;
/** The newest of this many hits are listed for each session. */
const HITS_PER_SESSION = 100;
const CONTEXT_LINES = 500;

interface Hit {
  session: string;
  time: string | null;
  text: string;
  /** A line of an agent's conversation has that conversation's id instead. */
  cursor: string | null;
  conversation: string | null;
  before: string[];
  after: string[];
  host?: string;
}

/** Enough to find a hit again. Its text may be cut short. */
type Address = Omit<Hit, "before" | "after">;

interface Item extends vscode.QuickPickItem {
  hit: Hit;
}

export class Search implements vscode.TextDocumentContentProvider, vscode.Disposable {
  private readonly provider = vscode.workspace.registerTextDocumentContentProvider(SCHEME, this);
  /** The hit that is being opened, which has been read already. */
  private opening?: Hit;

  constructor(private readonly sessions: Sessions) {}

  ask(): void {
    const picker = vscode.window.createQuickPick<Item>();
    const children: ChildProcess[] = [];
    let isRegex = false;
    let timer: NodeJS.Timeout | undefined;
    const stop = (): void => {
      clearTimeout(timer);
      children.splice(0).forEach((child) => child.kill());
    };
    const restart = (): void => {
      stop();
      picker.title = isRegex ? "Search Sessions (regular expression)" : "Search Sessions";
      picker.items = [];
      picker.busy = picker.value !== "";
      if (picker.busy) timer = setTimeout(() => this.fill(picker, isRegex ? picker.value : escape(picker.value), children), TYPING_MS);
    };
    picker.placeholder = "Text that any session has printed";
    picker.buttons = [{ iconPath: new vscode.ThemeIcon("regex"), tooltip: "Use a regular expression" }];
    picker.onDidTriggerButton(() => {
      isRegex = !isRegex;
      restart();
    });
    picker.onDidChangeValue(restart);
    picker.onDidAccept(() => {
      const [item] = picker.selectedItems;
      if (item === undefined) return;
      reporting(this.open(item.hit, isRegex ? undefined : picker.value));
      picker.hide();
    });
    picker.onDidHide(() => {
      stop();
      picker.dispose();
    });
    restart();
    picker.show();
  }

  /** VS Code also asks for this after a reload, so the address says all that is needed. */
  async provideTextDocumentContent(uri: vscode.Uri): Promise<string> {
    const wanted = JSON.parse(uri.query) as Address;
    const { before, text, after } = this.opening && isAt(this.opening, wanted) ? this.opening : await withContext(wanted);
    return [...before, text, ...after].join("\n");
  }

  dispose(): void {
    this.provider.dispose();
  }

  /** Each machine's hits are listed as its search ends. */
  private fill(picker: vscode.QuickPick<Item>, pattern: string, children: ChildProcess[]): void {
    const hosts = [...this.sessions.feeds.values()].filter(({ host, fault }) => host === undefined || !fault).map(({ host }) => host);
    const bySession = new Map<string, Hit[]>();
    const title = picker.title ?? "";
    let [count, unfinished] = [0, hosts.length];
    // Capitals in the pattern ask for an exact match.
    const options = pattern.replace(/\\./g, "") === pattern.replace(/\\./g, "").toLowerCase() ? ["--ignore-case"] : [];
    for (const host of hosts) {
      const { child, done } = search([...options, "--", pattern], host, (hit) => {
        const key = `${host ?? ""}:${hit.session}`;
        bySession.set(key, [...(bySession.get(key) ?? []).slice(1 - HITS_PER_SESSION), hit]);
        count += 1;
      });
      children.push(child);
      void done.then(() => undefined, describe).then((fault) => {
        if (child.killed) return;
        const hits = [...bySession.values()].flat().reverse().sort((a, b) => (b.time ?? "").localeCompare(a.time ?? ""));
        const found = count > hits.length ? `the newest ${hits.length} of ${count} lines` : `${count || "no"} ${count === 1 ? "line" : "lines"}`;
        picker.items = hits.map(itemOf);
        picker.title = `${title}: ${fault?.split("\n").at(-1) ?? found}`;
        picker.busy = --unfinished > 0;
      });
    }
  }

  private async open({ session, host, time, text, cursor, conversation }: Hit, sought?: string): Promise<void> {
    const address = { session, host, time, text: Array.from(text).slice(0, 200).join(""), cursor, conversation };
    const hit = (this.opening = await withContext(address));
    const uri = vscode.Uri.from({ scheme: SCHEME, path: `/${session}.log`, query: JSON.stringify(address) });
    const start = sought === undefined ? -1 : text.toLowerCase().indexOf(sought.toLowerCase());
    const [from, to] = start < 0 ? [0, text.length] : [start, start + (sought?.length ?? 0)];
    const selection = new vscode.Range(hit.before.length, from, hit.before.length, to);
    const editor = await vscode.window.showTextDocument(uri, { selection });
    editor.revealRange(selection, vscode.TextEditorRevealType.InCenter);
  }
}

function itemOf(hit: Hit): Item {
  const place = [hit.host, hit.session, hit.conversation && "conversation", hit.time && new Date(hit.time).toLocaleString()].filter(Boolean).join(" · ");
  // `$(name)` in a label would be drawn as an icon.
  return { label: hit.text.trim().slice(0, 300).replaceAll("$(", "\\$("), description: place, alwaysShow: true, hit };
}

function escape(text: string): string {
  return text.replace(/[\\.+*?()|[\]{}^$]/g, "\\$&");
}

/** Status 1 also means that nothing matches, and then it says nothing but notices. */
function search(args: string[], host: string | undefined, take: (hit: Hit) => void): { child: ChildProcess; done: Promise<void> } {
  const child = cli.start(["--json", "search", ...args], { host });
  createInterface(child.stdout).on("line", (line) => child.killed || take({ ...(JSON.parse(line) as Hit), host }));
  const done = Promise.all([once(child, "close"), readAll(child.stderr)]).then(([, stderr]) => {
    const faults = stderr.split("\n").filter((line) => line !== "" && !line.includes("is no longer kept"));
    if (child.exitCode && faults.length > 0) throw new Error(cli.complaint(faults.join("\n")));
  });
  return { child, done };
}

function isAt(hit: Hit, { cursor, conversation, time, text }: Address): boolean {
  if (cursor !== null) return hit.cursor === cursor;
  return hit.conversation === conversation && hit.time === time && hit.text.startsWith(text);
}

async function withContext(address: Address): Promise<Hit> {
  const { session, host, text } = address;
  let found: Hit | undefined;
  const { child, done } = search([`--context=${CONTEXT_LINES}`, "--", `^${escape(text)}`, session], host, (hit) => {
    if (!isAt(hit, address)) return;
    found = hit;
    child.kill();
  });
  await done;
  if (found === undefined) throw new Error(`That line is no longer in the log of ${session}.`);
  return found;
}
