// Searching all that the sessions have printed, and their agents' conversations.

import { explain, search, type Hit, type Results } from "./api";
import { element, part } from "./dom";
import { address, onFollow, type Route } from "./route";
import { ago } from "./session";

export class Search {
  private readonly field = part<HTMLInputElement>("query");
  private readonly root = part("results");
  private request = 0;

  /** `open` shows a line where it was printed. */
  constructor(private readonly open: (route: Route, line: string) => void) {
    part("search").addEventListener("submit", (event) => {
      event.preventDefault();
      void this.run();
    });
    this.field.addEventListener("input", () => this.field.value || this.clear());
  }

  clear(): void {
    this.request++;
    this.field.value = "";
    this.show();
  }

  private async run(): Promise<void> {
    if (!this.field.value.trim()) return this.clear();
    const request = ++this.request;
    this.show(element("p", "empty", "Searching…"));
    const found = await search(this.field.value).then((results) => this.list(results), explain);
    if (request === this.request) this.show(...(typeof found === "string" ? [element("p", "empty", found)] : found));
  }

  private show(...nodes: HTMLElement[]): void {
    this.root.replaceChildren(...nodes);
    this.root.hidden = nodes.length === 0;
    part("list").hidden = nodes.length > 0;
  }

  private list({ sessions, gaps }: Results): HTMLElement[] {
    const sections = sessions.map(({ id, name, count, hits }) => {
      const total = hits.length < count ? `the last ${hits.length} of ${count}` : `${count} found`;
      const items = hits.map((hit) => element("li", "", this.link(id, hit))).reverse();
      const heading = element("h2", "", element("bdi", "", name), element("small", "", total));
      return element("section", "", heading, element("ul", "", ...items));
    });
    const remarks = [...(sections.length > 0 ? [] : ["Nothing was found."]), ...gaps.map((gap) => `Note: ${gap}.`)];
    return [...sections, ...remarks.map((remark) => element("p", "empty", remark))];
  }

  private link(sessionId: string, { parts, time, conversation }: Hit): HTMLElement {
    const [before, match, after] = parts;
    const about = [conversation && "conversation", time && ago(time)].filter(Boolean).join(" · ");
    const line = element("span", "", before.trimStart(), element("mark", "", match), after);
    const link = element("a", "hit", line, element("small", "", about));
    const route = { sessionId, conversation: conversation ?? undefined };
    link.href = address(route);
    onFollow(link, () => this.open(route, parts.join("")));
    return link;
  }
}
