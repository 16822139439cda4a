// The terminal's text, wrapped to the window. This is how a phone reads a wide session without resizing it.

import type { IBuffer, IBufferCell, Terminal } from "@xterm/xterm";

import { element } from "./dom";
import { hex, indexed } from "./palette";

/** How many rows are shown at first, and added on each scroll to the top. */
const PAGE = 300;
const PAUSE_MS = 80;
/** A rule, or a box's top or bottom, is cut short instead of wrapped. */
const RULE = /[─━═╌┄▔▁_=-]{24}/;
const BOX = /^\s*[│┃║].*?(\s*[│┃║])$/;

interface Run {
  style: string;
  text: string;
}

export class Reader {
  private rows = PAGE;
  private timer?: number;
  private isStale = false;
  /** Where the scrolling ended when the text was drawn. A frame that has shrunk since has not been scrolled back. */
  private drawnEnd = 0;

  constructor(
    private readonly frame: HTMLElement,
    private readonly terminal: Terminal,
  ) {
    frame.replaceChildren();
  }

  dispose(): void {
    clearTimeout(this.timer);
    this.frame.replaceChildren();
  }

  get isScrolledBack(): boolean {
    return this.frame.scrollTop < Math.min(this.end, this.drawnEnd) - 24;
  }

  /** Catches up soon, unless that would move what is being read or selected. */
  refresh(): void {
    this.isStale = true;
    this.timer ??= setTimeout(() => {
      this.timer = undefined;
      const selection = getSelection();
      const isSelecting = selection?.type === "Range" && this.frame.contains(selection.anchorNode);
      if (!this.frame.hidden && !this.isScrolledBack && !isSelecting) this.showLatest();
    }, PAUSE_MS);
  }

  showLatest(): void {
    this.rows = PAGE;
    this.draw(0);
  }

  scrolled(): void {
    const { scrollTop, clientHeight } = this.frame;
    if (!this.isScrolledBack) {
      if (this.isStale) this.refresh();
    } else if (scrollTop < clientHeight && this.rows < this.terminal.buffer.active.length) {
      this.rows *= 2;
      this.draw(this.end - scrollTop);
    }
  }

  private get end(): number {
    return this.frame.scrollHeight - this.frame.clientHeight;
  }

  private draw(fromBottom: number): void {
    const buffer = this.terminal.buffer.active;
    let end = buffer.length;
    while (end > 0 && !buffer.getLine(end - 1)?.translateToString().trim()) end--;
    const lines = document.createDocumentFragment();
    for (const runs of logicalLines(buffer, Math.max(0, end - this.rows), end)) lines.append(paragraph(runs));
    this.frame.replaceChildren(lines);
    this.drawnEnd = this.end;
    this.frame.scrollTop = this.drawnEnd - fromBottom;
    this.isStale = false;
  }
}

/** Rows that the terminal wrapped are joined again. */
function* logicalLines(buffer: IBuffer, start: number, end: number): Generator<Run[]> {
  const cell = buffer.getNullCell();
  let runs: Run[] = [];
  for (let y = start; y < end; y++) {
    const row = buffer.getLine(y)!;
    for (let x = 0; row.getCell(x, cell); x++) {
      if (cell.getWidth() === 0) continue;
      const [style, text, last] = [styleOf(cell), (!cell.isInvisible() && cell.getChars()) || " ", runs.at(-1)];
      if (last?.style === style) last.text += text;
      else runs.push({ style, text });
    }
    if (y + 1 < end && buffer.getLine(y + 1)?.isWrapped) continue;
    yield runs;
    runs = [];
  }
}

function paragraph(runs: Run[]): HTMLElement {
  const whole = runs.reduce((all, { text }) => all + text, "").trimEnd();
  // A box's right edge would land on a line of its own.
  let room = whole.length - (BOX.exec(whole)?.[1]?.length ?? 0);
  const line = element("div", RULE.test(whole) && !/[\p{L}\p{N}]/u.test(whole) ? "rule" : "");
  for (const { style, text } of runs) {
    if (room <= 0) break;
    const span = line.appendChild(element("span", "", text.slice(0, room)));
    span.style.cssText = style;
    room -= text.length;
  }
  return line;
}

function styleOf(cell: IBufferCell): string {
  if (cell.isAttributeDefault()) return "";
  let ink = cell.isFgDefault() ? "" : (cell.isFgRGB() ? hex : indexed)(cell.getFgColor());
  let paper = cell.isBgDefault() ? "" : (cell.isBgRGB() ? hex : indexed)(cell.getBgColor());
  if (cell.isInverse()) [ink, paper] = [paper || "var(--surface)", ink || "var(--text)"];
  const rules = [
    ink && `color:${ink}`,
    // Programs choose colours for the user's own background, which may be the opposite of ours.
    ink && !paper && `color:oklch(from ${ink} clamp(var(--darkest), l, var(--lightest)) c h)`,
    paper && !ink && `color:oklch(from ${paper} clamp(0.2, (0.6 - l) * 100, 0.95) 0 0)`,
    paper && `background:${paper}`,
    cell.isBold() && "font-weight:700",
    cell.isItalic() && "font-style:italic",
    cell.isDim() && "opacity:.65",
    cell.isUnderline() && "text-decoration:underline",
    cell.isStrikethrough() && "text-decoration:line-through",
  ];
  return rules.filter(Boolean).join(";");
}
