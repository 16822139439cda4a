// The sessions: those that want the user, and then the rest by workspace.

import { element, part, setChildren } from "./dom";
import type { Outbox, Outboxes } from "./outbox";
import { Answers } from "./question";
import { address, go, onFollow } from "./route";
import { ago, folderName, groups, isUrgent, shortPath, standing, summary, type Overview, type Session } from "./session";

export class List {
  private readonly root = part("list");
  /** Rows are kept from one update to the next, so that a tap or the focus is not lost. */
  private rows = new Map<string, Row>();
  private layout = "";

  constructor(private readonly outboxes: Outboxes) {
    this.root.addEventListener("keydown", (event) => this.step(event));
  }

  show(overview: Overview, openId: string | undefined): void {
    const { sessions, home, read_only } = overview;
    this.rows = new Map(sessions.map(({ id }) => [id, this.rows.get(id) ?? new Row(id, this.outboxes.of(id))]));
    for (const session of sessions) this.row(session).show(session, overview, session.id === openId);

    const grouped = [...groups(sessions)];
    const layout = JSON.stringify([read_only, grouped.map(([path, members]) => [path, members.map(({ id }) => id)])]);
    if (layout === this.layout) return;
    this.layout = layout;
    const focused = document.activeElement;
    const sections = grouped.map(([path, members]) => {
      const items = members.map((session) => this.row(session).root);
      return element("section", "", heading(path, home), element("ul", "", ...items));
    });
    this.root.replaceChildren(...(sections.length > 0 ? sections : [nothingYet(read_only)]));
    for (const row of this.rows.values()) row.answers.pause();
    if (focused instanceof HTMLElement && this.root.contains(focused)) focused.focus({ preventScroll: true });
  }

  focus(id: string): void {
    this.rows.get(id)?.link.focus();
  }

  clear(): void {
    this.root.replaceChildren();
    this.layout = "";
  }

  private row({ id }: Session): Row {
    return this.rows.get(id)!;
  }

  private step(event: KeyboardEvent): void {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    const rows = [...this.root.querySelectorAll("a")];
    rows[rows.findIndex((row) => row === event.target) + step]?.focus();
    event.preventDefault();
  }
}

class Row {
  readonly root = element("li", "card");
  readonly link = element("a", "session");
  readonly answers = new Answers();
  private readonly delivery = element("p", "delivery");

  constructor(
    sessionId: string,
    private readonly outbox: Outbox,
  ) {
    this.link.href = address({ sessionId });
    onFollow(this.link, () => go({ sessionId }));
  }

  show(session: Session, { home, read_only }: Overview, isOpen: boolean): void {
    const { text, tone, since } = standing(session);
    const place = isUrgent(session) && folderName(shortPath(session.workspace, home));
    this.root.dataset.tone = tone;
    this.link.setAttribute("aria-current", String(isOpen));
    this.link.replaceChildren(
      element("strong", "", session.name),
      element("time", "", since ? ago(since) : ""),
      element("span", "state", text),
      element("span", "summary", [place, summary(session)].filter(Boolean).join(" · ")),
      session.message ? element("span", "question", session.message) : "",
    );
    // The open session has its own.
    this.answers.show(read_only || isOpen ? undefined : session, this.outbox);
    const delivery = isOpen ? undefined : this.outbox.delivery;
    this.delivery.textContent = delivery?.text ?? "";
    this.delivery.dataset.state = delivery?.state;
    setChildren(this.root, [this.link, this.answers.root, ...(delivery ? [this.delivery] : [])]);
  }
}

function heading(path: string | undefined, home: string): HTMLElement {
  if (path === undefined) return element("h2", "", "For you");
  const short = shortPath(path, home);
  const name = folderName(short);
  return element("h2", "", element("bdi", "", name), element("small", "", name === short ? "" : short));
}

function nothingYet(isReadOnly: boolean): HTMLElement {
  const how = isReadOnly ? "Start one with " : "Start one with +, or with ";
  return element("p", "empty", `No sessions yet. ${how}`, element("code", "", "persist attach dev"));
}
