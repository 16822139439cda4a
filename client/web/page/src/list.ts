// The sessions, by workspace.

import { element, part } from "./dom";
import { ago, byWorkspace, standing, summary, type Overview, type Session } from "./session";

export class List {
  private readonly root = part("list");
  /** Rows are kept from one update to the next, so that a tap or the focus is not lost. */
  private rows = new Map<string, HTMLAnchorElement>();
  private layout = "";

  constructor() {
    this.root.addEventListener("keydown", (event) => this.step(event));
  }

  show({ sessions, home }: Overview, openId: string | undefined): void {
    this.rows = new Map(sessions.map(({ id }) => [id, this.rows.get(id) ?? element("a", "session")]));
    for (const session of sessions) fill(this.row(session), session, session.id === openId);

    const groups = [...byWorkspace(sessions)];
    const layout = JSON.stringify(groups.map(([path, members]) => [path, members.map(({ id }) => id)]));
    if (layout === this.layout) return;
    this.layout = layout;
    const focused = document.activeElement;
    const sections = groups.map(([path, members]) => {
      const items = members.map((session) => element("li", "", this.row(session)));
      return element("section", "", heading(path, home), element("ul", "", ...items));
    });
    this.root.replaceChildren(...(sections.length > 0 ? sections : [nothingYet()]));
    if (focused instanceof HTMLElement && this.root.contains(focused)) focused.focus({ preventScroll: true });
  }

  focus(id: string): void {
    this.rows.get(id)?.focus();
  }

  clear(): void {
    this.root.replaceChildren();
    this.layout = "";
  }

  private row({ id }: Session): HTMLAnchorElement {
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

function heading(path: string, home: string): HTMLElement {
  const short = `${path}/`.startsWith(`${home}/`) ? `~${path.slice(home.length)}` : path;
  const name = short.split("/").filter(Boolean).at(-1) ?? short;
  return element("h2", "", element("bdi", "", name), element("small", "", name === short ? "" : short));
}

function fill(row: HTMLAnchorElement, session: Session, isOpen: boolean): void {
  const { text, tone } = standing(session);
  const since = session.waiting?.since ?? (tone === "running" ? null : session.ended);
  row.href = `#/${session.id}`;
  row.dataset.tone = tone;
  row.setAttribute("aria-current", String(isOpen));
  row.replaceChildren(
    element("strong", "", session.name),
    element("time", "", since ? ago(since) : ""),
    element("span", "state", text),
    element("span", "summary", summary(session)),
    session.question ? element("span", "question", session.question) : "",
  );
}

function nothingYet(): HTMLElement {
  return element("p", "empty", "No sessions yet. Start one with ", element("code", "", "persist attach dev"));
}
