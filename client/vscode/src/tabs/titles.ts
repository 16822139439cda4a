// A tab's name is its session's: each follows the other.

import * as cli from "../cli";
import { titleOf } from "../looks";
import { reporting } from "../messages";
import type { Session } from "../types";
import type { OpenTab, Tab } from "./layout";
import { programName } from "./process";

/** A rename that was cancelled gives no sign. */
const RENAMING_MS = 120_000;

interface Renaming {
  since: number;
  before: string;
  /** The tab's name changes to these by itself. */
  programs: Set<string | undefined>;
}

export class Titles {
  private readonly renamings = new WeakMap<Tab, Renaming>();

  constructor(private readonly rename: (tab: OpenTab, title: string) => Promise<void>) {}

  expectRename(tab: OpenTab): void {
    this.renamings.set(tab, { since: Date.now(), before: tab.terminal.name, programs: new Set() });
  }

  /** Labels the session with the name that the user has given its tab. There is no event for that. */
  look(tab: OpenTab, session: Session): void {
    const renaming = this.renamings.get(tab);
    if (renaming === undefined) return;
    renaming.programs.add(tab.process && programName(tab.process));
    const { name } = tab.terminal;
    const isOwn = !renaming.programs.has(name);
    const isRenamed = name !== renaming.before && (isOwn || tab.title !== undefined);
    if (isRenamed || Date.now() - renaming.since > RENAMING_MS) this.renamings.delete(tab);
    if (isRenamed) label(session, isOwn ? name.replace(`${session.host ?? "\0"}: `, "") : "");
  }

  /** Renames the tab if its session's title has changed. */
  follow(tab: OpenTab, session: Session): void {
    const title = titleOf(session);
    if (title === tab.title) return;
    tab.title = title;
    if (title === undefined || title === tab.terminal.name) return;
    this.renamings.delete(tab);
    reporting(this.rename(tab, title));
  }
}

export function label(session: Session, text: string): void {
  reporting(cli.run(["set", session.name, `--label=${text}`], { host: session.host }));
}
