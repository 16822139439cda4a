// The settings view's rows for paired machines.

import * as vscode from "vscode";
import * as cli from "../cli";
import { ask, describe, plain } from "../messages";
import { showInTerminal, type Row } from "./row";

interface Remote {
  gateway: { state: "off" | "stopped" | "offline" | "online"; trouble: string | null; relay: string | null };
  hosts: { name: string; relay: string }[];
}

interface Device {
  name: string;
  rights: string;
  session: string | null;
  connected: boolean;
  last_seen: string;
}

/** `joined` is called when there is a new host. */
export async function remoteRows(joined: () => void): Promise<Row[]> {
  try {
    const [{ gateway, hosts }, devices] = await Promise.all([cli.json<Remote>(["remote", "status"]), cli.json<Device[]>(["remote", "devices"])]);
    return [
      ...gatewayRows(gateway),
      ...devices.map(deviceRow),
      ...hosts.map(({ name, relay }) => ({ label: name, description: `joined · ${relay}`, icon: new vscode.ThemeIcon("remote") })),
      { label: "Join a machine", icon: new vscode.ThemeIcon("add"), act: () => join().then(joined) },
    ];
  } catch (error) {
    return [{ label: "Gateway", description: describe(error), tooltip: describe(error) }];
  }
}

function gatewayRows({ state, trouble, relay }: Remote["gateway"]): Row[] {
  const question = { title: "The relay", prompt: "The URL of a persist relay, or public for those of iroh's makers, which are meant for hobby use.", value: relay ?? "" };
  const gateway = {
    label: "Gateway",
    description: relay === null ? state : `${state} · ${relay}`,
    tooltip: trouble ?? "Lets paired devices reach this machine, with no open port.",
    icon: new vscode.ThemeIcon("radio-tower"),
    act: () => ask(question, (url) => cli.run(["remote", "enable", `--relay=${url}`])),
  };
  if (state === "off") return [gateway];
  return [
    gateway,
    { label: "Invite a device", icon: new vscode.ThemeIcon("key"), act: () => showInTerminal("persist ticket", ["remote", "invite"]) },
    { label: "Turn the gateway off", icon: new vscode.ThemeIcon("debug-stop"), act: () => cli.run(["remote", "disable"]) },
  ];
}

function deviceRow({ name, rights, session, connected, last_seen }: Device): Row {
  const act = async (): Promise<void> => {
    const choice = await vscode.window.showWarningMessage(plain(`Revoke '${name}'?`), { modal: true, detail: "Its connections are cut at once." }, "Revoke");
    if (choice !== undefined) await cli.run(["remote", "revoke", name]);
  };
  const description = [rights, session, connected ? "connected" : `last seen ${new Date(last_seen).toLocaleString()}`].filter(Boolean).join(" · ");
  return { label: name, description, tooltip: "A paired device. Click to revoke it.", icon: new vscode.ThemeIcon("device-desktop"), act };
}

async function join(): Promise<void> {
  const ticket = await vscode.window.showInputBox({ title: "The ticket", prompt: "persist remote invite prints it on the other machine.", password: true, ignoreFocusOut: true });
  if (ticket === undefined) return;
  await ask({ title: "A name for that machine", value: "box" }, (name) => cli.run(["remote", "join", "-", `--name=${name}`], { input: ticket }));
}
