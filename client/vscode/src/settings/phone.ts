// The settings view's rows for notifications to a phone.

import * as vscode from "vscode";
import * as cli from "../cli";
import { ask, describe } from "../messages";
import { showInTerminal, type Row } from "./row";

interface Phone {
  topic_url: string | null;
  server: string;
  answers: boolean;
  server_sees: string;
}

const SETUP = ["setup", "phone"];

export async function phoneRows(): Promise<Row[]> {
  let phone: Phone;
  try {
    phone = await cli.json<Phone>([...SETUP, "--print"]);
  } catch (error) {
    return [{ label: "Phone", description: describe(error), tooltip: describe(error) }];
  }
  const icon = new vscode.ThemeIcon("device-mobile");
  if (phone.topic_url === null) {
    return [{ label: "Phone", description: "off", tooltip: "Tells your phone, through ntfy, when a session wants you.", icon, act: () => setUp(phone) }];
  }
  const description = `${phone.answers ? "with questions" : "states only"} · ${phone.server}`;
  return [
    { label: "Phone", description, tooltip: `The server can see ${phone.server_sees}.`, icon, act: () => setUp(phone) },
    { label: "Show the QR code", icon: new vscode.ThemeIcon("link"), act: showTopic },
    { label: "Turn the phone off", icon: new vscode.ThemeIcon("bell-slash"), act: () => cli.run([...SETUP, "--undo"]) },
  ];
}

async function setUp({ server }: Phone): Promise<void> {
  const choices = [
    { label: "States only", detail: "The server sees each session's name and state, and no output.", flags: [] },
    { label: "Questions, with Yes and No buttons", detail: "The server sees each question, and anyone who knows the topic can press Yes.", flags: ["--answers"] },
  ];
  const choice = await vscode.window.showQuickPick(choices, { title: "What goes to your phone" });
  if (choice === undefined) return;
  await ask({ title: "The ntfy server", prompt: "The public one, or your own. It gets a test message now.", value: server }, async (url) => {
    await cli.run([...SETUP, `--server=${url}`, ...choice.flags]);
    showTopic();
  });
}

function showTopic(): undefined {
  showInTerminal("persist phone", [...SETUP, "--print"]);
}
