// An agent's conversation, from its own transcript, as text that suits a phone.

import { conversation, explain, type Message } from "./api";
import { element, setChildren } from "./dom";
import { squeeze } from "./place";
import type { Session } from "./session";
import { withLinks, type Run } from "./urls";

/** An agent writes its transcript as it works, and a little after it says that it has stopped. */
const POLL_MS = 3000;
const MARKUP = /^```.*\n([^]*?)\n```$|`([^`\n]+)`|\*\*([^*\n]+)\*\*|^#{1,6} (.+)$/gm;

export class Conversation {
  /** A message keeps its element, and so its selection and whether it is unfolded. */
  private nodes = new Map<string, HTMLElement>();
  private readonly notice = element("p", "empty", "Loading…");
  private state?: string;
  private isWorking = false;
  private timer?: number;
  private request = 0;

  /** It opens at the last message that has `sought`, if that is given. */
  constructor(
    private readonly frame: HTMLElement,
    private readonly sessionId: string,
    readonly id: string,
    private sought?: string,
  ) {
    frame.replaceChildren(this.notice);
  }

  dispose(): void {
    clearTimeout(this.timer);
    this.request++;
    this.frame.replaceChildren();
  }

  follow({ agent }: Session): void {
    const state = JSON.stringify([agent?.state, agent?.since, agent?.conversation]);
    this.isWorking = agent?.state === "working";
    if (state !== this.state) void this.fetch(true);
    this.state = state;
  }

  showLatest(): void {
    this.frame.scrollTop = this.frame.scrollHeight;
  }

  private async fetch(again: boolean): Promise<void> {
    clearTimeout(this.timer);
    const request = ++this.request;
    const result = await conversation(this.sessionId, this.id).catch(explain);
    if (request !== this.request) return;
    const hasFailed = typeof result === "string";
    if (!hasFailed) this.draw(result.messages, result.truncated);
    else if (this.nodes.size === 0) this.notice.textContent = result;
    if (again || hasFailed || this.isWorking) this.timer = setTimeout(() => void this.fetch(false), POLL_MS);
  }

  private draw(messages: Message[], isCut: boolean): void {
    const { frame, nodes: before } = this;
    const isAtLatest = frame.scrollTop > frame.scrollHeight - frame.clientHeight - 24;
    this.nodes = new Map();
    for (const message of messages) {
      let key = JSON.stringify(message);
      while (this.nodes.has(key)) key += "+";
      this.nodes.set(key, before.get(key) ?? describe(message));
    }
    const nodes = [...this.nodes.values()];
    this.notice.textContent = isCut ? "Older messages are left out." : "Nothing has been said yet.";
    setChildren(frame, isCut || nodes.length === 0 ? [this.notice, ...nodes] : nodes);
    const sought = this.sought && squeeze(this.sought);
    const found = sought && nodes[messages.map(({ text }) => squeeze(text).includes(sought)).lastIndexOf(true)];
    this.sought = undefined;
    if (found) {
      found.classList.add("found");
      found.toggleAttribute("open", true);
      found.scrollIntoView({ block: "center" });
    } else if (isAtLatest) this.showLatest();
  }
}

function describe({ role, text }: Message): HTMLElement {
  const plain = withLinks([{ style: "", text }]);
  if (role !== "output") return element("article", role, ...(role === "agent" ? withLinks(styled(text)) : plain));
  const lines = text.split("\n").length;
  const summary = element("summary", "", `Output, ${lines} ${lines === 1 ? "line" : "lines"}`);
  return element("details", role, summary, element("div", "", ...plain));
}

/** Agents write Markdown. Its code, bold and headings are styled, and the rest reads well as it is. */
function styled(text: string): Run[] {
  const runs: Run[] = [];
  let done = 0;
  for (const { 0: whole, 1: block, 2: code, 3: bold, 4: heading, index } of text.matchAll(MARKUP)) {
    const style = (block ?? code) === undefined ? "font-weight:650" : "font:0.87em var(--mono);background:var(--raised)";
    const shape = block === undefined ? "" : ";display:block;padding:8px 10px;border-radius:8px";
    runs.push({ style: "", text: text.slice(done, index) }, { style: style + shape, text: block ?? code ?? bold ?? heading! });
    done = index + whole.length + (block === undefined ? 0 : 1);
  }
  return [...runs, { style: "", text: text.slice(done) }];
}
