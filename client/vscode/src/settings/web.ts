// The settings view's rows for the web page.

import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import * as cli from "../cli";
import { next } from "../events";
import type { Health } from "../health";
import { showInTerminal, type Row } from "./row";

const TAB = "persist web";
const POLL_MS = 300;

/** `stopped` is called if the page stops being served by a terminal's closing. */
export async function webRows(health: Health, stopped: () => void): Promise<Row[]> {
  const page = await served();
  if (page === undefined) {
    const tooltip = "Serves your sessions to a browser, on this machine only.";
    return [{ label: "Start serving", description: "off", tooltip, icon: new vscode.ThemeIcon("play"), act: () => serve(health, stopped) }];
  }
  const show = (): undefined => showInTerminal("persist web link", ["web", "--show"]);
  return [
    { label: "Show the link", description: page.url, tooltip: "With its token, and as a QR code.", icon: new vscode.ThemeIcon("link"), act: show },
    { label: "Log every browser out", icon: new vscode.ThemeIcon("key"), act: () => cli.run(["web", "--rotate-token"]).then(show) },
    { label: "Stop serving", icon: new vscode.ThemeIcon("debug-stop"), act: stop },
  ];
}

async function served(): Promise<{ url: string } | undefined> {
  const said = await cli.run(["--json", "web", "--show"]).catch(() => undefined);
  return said === undefined ? undefined : (JSON.parse(said.split("\n")[0] ?? "") as { url: string });
}

/** As a user unit, and where there can be none, for as long as a terminal is open. */
async function serve(health: Health, stopped: () => void): Promise<void> {
  if (health.diagnosis?.survives?.boot) {
    await cli.run(["web", "--enable"]);
    return;
  }
  const terminal = vscode.window.createTerminal({ name: TAB, shellPath: cli.program(), shellArgs: ["web"], isTransient: true });
  terminal.show(true);
  void next(vscode.window.onDidCloseTerminal, (closed) => closed === terminal).then(stopped);
  while (terminal.exitStatus === undefined && (await served()) === undefined) await sleep(POLL_MS);
}

async function stop(): Promise<void> {
  const tab = vscode.window.terminals.find(({ name }) => name === TAB);
  tab?.dispose();
  if (tab) await next(vscode.window.onDidCloseTerminal, (closed) => closed === tab).then(() => sleep(POLL_MS));
  else if (!(await cli.json<{ disabled: boolean }>(["web", "--disable"])).disabled) {
    throw new Error("The page is being served from a terminal. Press Ctrl-C there to stop it.");
  }
}
