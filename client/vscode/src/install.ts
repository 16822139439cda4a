// Installing the persist that a release's extension carries.

import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import * as vscode from "vscode";
import * as cli from "./cli";

const run = promisify(execFile);

/** The tarball, unless this build of the extension has none. */
export function bundled(context: vscode.ExtensionContext): string | undefined {
  return [context.asAbsolutePath("bundled/persist.tar.gz")].find((path) => existsSync(path));
}

/** It goes to ~/.local, or over the persist that is there. The extension's own folder goes with each upgrade. */
export async function install(context: vscode.ExtensionContext): Promise<void> {
  const [tarball, present] = [bundled(context), cli.locate()];
  if (tarball === undefined) throw new Error("This build of the extension does not carry persist's programs.");
  await vscode.window.withProgress({ location: vscode.ProgressLocation.Notification, title: "Installing persist" }, async () => {
    const folder = await mkdtemp(join(tmpdir(), "persist-"));
    try {
      await run("tar", ["-xzof", tarball, "--strip-components=1", "-C", folder]);
      await run("bash", [join(folder, "install"), ...(present === undefined ? [] : ["--over", present])]);
    } catch (error) {
      throw new Error((error as { stderr?: string }).stderr?.trim() || String(error));
    } finally {
      await rm(folder, { recursive: true, force: true });
    }
  });
}

/** Asks once for each version, if persist is missing or older than the one that we carry. */
export async function offerInstall(context: vscode.ExtensionContext): Promise<void> {
  const { version } = context.extension.packageJSON as { version: string };
  await vscode.commands.executeCommand("setContext", "persist.bundled", bundled(context) !== undefined);
  if (bundled(context) === undefined || context.globalState.get("offeredVersion") === version) return;
  const present = cli.locate() && (await cli.run(["--version"])).trim().split(" ")[1];
  if (present && present.localeCompare(version, "en", { numeric: true }) >= 0) return;
  const [question, button] = present
    ? [`This machine has persist ${present}, and the extension has ${version}. Sessions go on through an upgrade.`, "Upgrade persist"]
    : ["Install persist in ~/.local, so that terminal tabs survive disconnects and reboots?", "Install persist"];
  const isWanted = await vscode.window.showInformationMessage(question, button);
  await context.globalState.update("offeredVersion", version);
  if (isWanted) await vscode.commands.executeCommand("persist.install");
}
