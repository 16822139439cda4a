// The terminal's text, wrapped to the window. This is how a phone reads a wide session without resizing it.
//
// Only the rows around the reader's place are drawn. A line that has not changed keeps its element, and so its selection.

import type { IBuffer, IBufferCell, Terminal } from "@xterm/xterm";

import { element, setChildren } from "./dom";
import { hex, indexed, legible, pageColours } from "./palette";
import { endOfText, locate, SAMPLE, squeeze, startOfLine } from "./place";
import { withLinks, type Run } from "./urls";

/** How many rows are drawn above the reader's place. Twice as many are drawn below it. */
const PAGE = 300;
const PAUSE_MS = 80;
/** A rule, or a box's top or bottom, is cut short instead of wrapped. */
const RULE = /[─━═╌┄▔▁_=-]{24}/;
const BOX = /^\s*[│┃║].*?(\s*[│┃║])$/;

interface Line {
  row: number;
  text: string;
  /** Its text and styles. */
  key: string;
  node: HTMLElement;
}

export class Reader {
  private lines: Line[] = [];
  private reachesEnd = true;
  private timer?: number;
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
    return !this.reachesEnd || this.frame.scrollTop < Math.min(this.end, this.drawnEnd) - 24;
  }

  /** Catches up soon, with the output and with the scrolling. */
  refresh(): void {
    this.timer ??= setTimeout(() => {
      this.timer = undefined;
      this.redraw();
    }, PAUSE_MS);
  }

  redraw(): void {
    if (this.frame.hidden) return;
    if (this.isScrolledBack) this.keepPlace();
    else this.showLatest();
  }

  /** Draws more if the reader is near an edge of what is drawn. */
  scrolled(): void {
    const { scrollTop, clientHeight } = this.frame;
    const isNearEdge = Math.min(scrollTop, this.end - scrollTop) < 2 * clientHeight;
    if (isNearEdge && this.isScrolledBack) this.refresh();
  }

  showLatest(): void {
    this.draw(endOfText(this.buffer) - PAGE, 0);
    this.frame.scrollTop = this.drawnEnd;
  }

  showRow(row: number): void {
    this.draw(row - PAGE, 0);
    const node = this.lines.find((line) => line.row === row)?.node;
    node?.classList.add("found");
    node?.scrollIntoView({ block: "center" });
  }

  private get buffer(): IBuffer {
    return this.terminal.buffer.active;
  }

  private get end(): number {
    return this.frame.scrollHeight - this.frame.clientHeight;
  }

  /** Draws the text as it is now, with the first line that shows staying where it is. */
  private keepPlace(): void {
    const { frame, lines } = this;
    const at = lines.findIndex(({ node, text }) => text.trim() && node.offsetTop + node.offsetHeight > frame.scrollTop);
    const anchor = lines[at];
    if (!anchor) return;
    const sample = squeeze(lines.slice(at).reduce((all, { text }) => all + text, "")).slice(0, SAMPLE);
    // If the text is gone and its row too, a repaint is on its way.
    const row = locate(this.buffer, { row: anchor.row, sample }) ?? anchor.row;
    if (row >= endOfText(this.buffer)) return;
    const [above, offset] = [anchor.row - lines[0]!.row, anchor.node.offsetTop - frame.scrollTop];
    this.draw(row - (above < PAGE / 3 || above > 2 * PAGE ? PAGE : above), row - anchor.row);
    const top = (this.lines.find((line) => line.row >= row)?.node.offsetTop ?? 0) - offset;
    // Setting it would stop a swipe's momentum.
    if (Math.abs(top - frame.scrollTop) >= 1) frame.scrollTop = top;
  }

  /** `shift` is how far the rows have moved since they were last drawn. */
  private draw(from: number, shift: number): void {
    const [start, end] = [startOfLine(this.buffer, from), endOfText(this.buffer)];
    const stop = Math.min(end, Math.max(0, from) + 3 * PAGE);
    const before = new Map(this.lines.map((line) => [line.row + shift, line]));
    this.lines = Array.from(logicalLines(this.buffer, start, stop), ([row, runs]) => {
      const [key, text, old] = [JSON.stringify(runs), runs.map(({ text }) => text).join(""), before.get(row)];
      return { row, text, key, node: old?.key === key ? old.node : paragraph(runs, text.trimEnd()) };
    });
    setChildren(this.frame, this.lines.map(({ node }) => node));
    [this.reachesEnd, this.drawnEnd] = [stop === end, this.end];
  }
}

/** The lines that begin in these rows. Rows that the terminal wrapped are joined again. */
function* logicalLines(buffer: IBuffer, start: number, stop: number): Generator<[number, Run[]]> {
  const [cell, colours] = [buffer.getNullCell(), pageColours()];
  for (let [y, first, runs] = [start, start, [] as Run[]]; first < stop; y++) {
    const row = buffer.getLine(y)!;
    for (let x = 0; row.getCell(x, cell); x++) {
      if (cell.getWidth() === 0) continue;
      const [style, text, last] = [styleOf(cell, colours), (!cell.isInvisible() && cell.getChars()) || " ", runs.at(-1)];
      if (last?.style === style) last.text += text;
      else runs.push({ style, text });
    }
    if (y + 1 < buffer.length && buffer.getLine(y + 1)?.isWrapped) continue;
    yield [first, runs];
    [first, runs] = [y + 1, []];
  }
}

function paragraph(runs: Run[], whole: string): HTMLElement {
  // A box's right edge would land on a line of its own.
  let room = whole.length - (BOX.exec(whole)?.[1]?.length ?? 0);
  const shown = runs.map(({ style, text }) => {
    const piece = text.slice(0, room);
    room -= piece.length;
    return { style, text: piece };
  });
  return element("div", RULE.test(whole) && !/[\p{L}\p{N}]/u.test(whole) ? "rule" : "", ...withLinks(shown));
}

function styleOf(cell: IBufferCell, { surface, text, muted }: ReturnType<typeof pageColours>): string {
  if (cell.isAttributeDefault()) return "";
  let ink = cell.isFgDefault() ? (cell.isDim() ? muted : text) : (cell.isFgRGB() ? hex : indexed)(cell.getFgColor());
  let paper = cell.isBgDefault() ? surface : (cell.isBgRGB() ? hex : indexed)(cell.getBgColor());
  if (cell.isInverse()) [ink, paper] = [paper, ink];
  const rules = [
    `color:${legible(ink, paper)}`,
    paper !== surface && `background:${paper}`,
    cell.isBold() && "font-weight:700",
    cell.isItalic() && "font-style:italic",
    cell.isUnderline() && "text-decoration:underline",
    cell.isStrikethrough() && "text-decoration:line-through",
  ];
  return rules.filter(Boolean).join(";");
}
