// The terminal. It always has the session's own size, and its text shrinks to suit the window.

import { Unicode11Addon } from "@xterm/addon-unicode11";
import { WebLinksAddon } from "@xterm/addon-web-links";
import { Terminal } from "@xterm/xterm";

import { element } from "./dom";
import { CONTRAST, terminalTheme } from "./palette";
import { endOfText, locate, placeAt, rowText, type Place } from "./place";

/** The OSC in which the holder gives its size: see `size_mark` in persist-model. */
const SIZE_MARK = 7690;
const MAX_SIZE = 1000;
const FONT = { largest: 15, comfortable: 13, smallest: 11 };
const LINE_HEIGHT = 1.15;
/** Room for the scroll bar. */
const MARGIN = 14;
const SHOW_CURSOR = 25;
/** How many cells are kept in view around the cursor. */
const AROUND = { cols: 6, rows: 2 };
const TAIL_ROWS = 4;

/** The end of the screen's text, and whether the cursor is right after it. */
export interface Glimpse {
  tail: string;
  atPrompt: boolean;
}

export interface Size {
  cols: number;
  rows: number;
}

export class Screen {
  readonly terminal: Terminal;
  private readonly sheet = element("div", "sheet");
  private readonly observer = new ResizeObserver(() => this.scale());
  private readonly ruler = document.createElement("canvas").getContext("2d")!;
  private showsCursor = true;
  private paintsInPlace = false;
  /** Where the cursor was when the view last followed it. */
  private followed = "";
  /** Where the user had scrolled to, while a repaint is bringing that text back. */
  private place?: Place;

  constructor(private readonly frame: HTMLElement) {
    this.terminal = new Terminal({
      allowProposedApi: true,
      fontFamily: getComputedStyle(frame).fontFamily,
      lineHeight: LINE_HEIGHT,
      minimumContrastRatio: CONTRAST,
      scrollback: 100_000,
      theme: terminalTheme(),
    });
    this.terminal.loadAddon(new Unicode11Addon());
    this.terminal.loadAddon(new WebLinksAddon());
    this.terminal.unicode.activeVersion = "11";
    this.terminal.parser.registerOscHandler(SIZE_MARK, (mark) => this.takeSize(mark));
    for (const final of ["h", "l"]) {
      this.terminal.parser.registerCsiHandler({ prefix: "?", final }, (modes) => {
        if (modes.includes(SHOW_CURSOR)) this.showsCursor = final === "h";
        return false;
      });
    }
    this.terminal.onWriteParsed(() => this.written());
    this.terminal.onKey(() => (this.place = undefined));
    frame.replaceChildren(this.sheet);
    this.terminal.open(this.sheet);
    this.observer.observe(frame);
    this.followSwipes();
  }

  dispose(): void {
    this.observer.disconnect();
    this.terminal.dispose();
    this.sheet.remove();
  }

  /** The size that would fill the window with text that is easy to read. */
  get roomFor(): Size {
    return this.capacity(FONT.comfortable);
  }

  /** Whether it is too wide for the window even with the smallest text. */
  get overflows(): boolean {
    return this.capacity(FONT.smallest).cols < this.terminal.cols;
  }

  get isScrolledBack(): boolean {
    const { viewportY, baseY } = this.terminal.buffer.active;
    return viewportY < baseY || this.place !== undefined;
  }

  /** Whether a program has laid the whole screen out, so that wrapping would jumble it. */
  get isFullScreen(): boolean {
    return this.terminal.buffer.active.type === "alternate" || this.paintsInPlace;
  }

  get glimpse(): Glimpse {
    const buffer = this.terminal.buffer.active;
    const { baseY, cursorX, cursorY } = buffer;
    const end = endOfText(buffer);
    let tail = "";
    for (let row = Math.max(baseY, end - TAIL_ROWS); row < end; row++) {
      tail += (buffer.getLine(row)?.isWrapped ? "" : "\n") + rowText(buffer, row);
    }
    const isAfterText = baseY + cursorY === end - 1 && !buffer.getLine(end - 1)?.translateToString(true, cursorX).trim();
    return { tail: tail.trim(), atPrompt: isAfterText && !this.isFullScreen };
  }

  showLatest(): void {
    this.place = undefined;
    this.terminal.scrollToBottom();
    this.followCursor();
  }

  showRow(row: number): void {
    this.terminal.scrollToLine(Math.max(0, row - AROUND.rows));
    this.terminal.selectLines(row, row);
    this.frame.scrollTo(0, (row - this.terminal.buffer.active.viewportY - AROUND.rows) * this.rowHeight);
  }

  private written(): void {
    const buffer = this.terminal.buffer.active;
    // top stays on the normal screen. Unlike shells and agents, it both takes the cursor keys and hides the cursor.
    this.paintsInPlace = this.terminal.modes.applicationCursorKeysMode && (this.paintsInPlace || !this.showsCursor);
    const row = this.place && locate(buffer, this.place);
    if (row !== undefined && row < buffer.baseY) {
      this.place = undefined;
      // The scroll bar learns of new rows only with the next frame, and would undo this.
      requestAnimationFrame(() => this.terminal.scrollToLine(row));
    }
    if (this.followed !== [buffer.cursorX, buffer.cursorY, this.showsCursor].join()) this.followCursor();
  }

  /** Pans no further than it must. A cursor that a full-screen program hides marks nothing. */
  private followCursor(): void {
    const { frame, rowHeight, terminal } = this;
    const { cursorX, cursorY } = terminal.buffer.active;
    this.followed = [cursorX, cursorY, this.showsCursor].join();
    if (this.isScrolledBack || (this.isFullScreen && !this.showsCursor)) return;
    const pan = (now: number, room: number, cell: number, at: number, around: number): number =>
      Math.min(Math.max(now, (at + 1 + around) * cell - room), (at - around) * cell);
    const width = (terminal.element?.querySelector(".xterm-screen")?.clientWidth ?? 0) / terminal.cols;
    frame.scrollTop = pan(frame.scrollTop, frame.clientHeight, rowHeight, cursorY, AROUND.rows);
    if (!this.showsCursor) return;
    const fitsFromLeft = (cursorX + 1 + AROUND.cols) * width <= frame.clientWidth;
    frame.scrollLeft = fitsFromLeft ? 0 : pan(frame.scrollLeft, frame.clientWidth, width, cursorX, AROUND.cols);
  }

  private get rowHeight(): number {
    return (this.terminal.element?.offsetHeight ?? 0) / this.terminal.rows;
  }

  private capacity(fontSize: number): Size {
    this.ruler.font = `${fontSize}px ${this.terminal.options.fontFamily}`;
    const { width, fontBoundingBoxAscent, fontBoundingBoxDescent } = this.ruler.measureText("W");
    const height = Math.ceil((fontBoundingBoxAscent + fontBoundingBoxDescent) * LINE_HEIGHT);
    return {
      cols: Math.floor((this.frame.clientWidth - MARGIN) / width),
      rows: Math.floor(this.frame.clientHeight / height),
    };
  }

  /** Each repaint begins with this. */
  private takeSize(mark: string): boolean {
    const buffer = this.terminal.buffer.active;
    if (this.isScrolledBack) this.place ??= placeAt(buffer, buffer.viewportY);
    const [cols = 0, rows = 0] = mark.split(";").map(Number);
    if ([cols, rows].every((length) => Number.isInteger(length) && length > 0 && length <= MAX_SIZE)) {
      this.terminal.resize(cols, rows);
      this.scale();
    }
    return true;
  }

  /** What does not fit with the smallest text is reached by scrolling. */
  private scale(): void {
    const { cols, rows, options } = this.terminal;
    const fits = (room: Size): boolean => room.cols >= cols && room.rows >= rows;
    let fontSize = FONT.largest;
    while (fontSize > FONT.smallest && !fits(this.capacity(fontSize))) fontSize -= 0.5;
    options.fontSize = fontSize;
    requestAnimationFrame(() => this.followCursor());
  }

  /** xterm.js knows wheels but not fingers. A swipe moves the frame as far as that goes, and then the history. */
  private followSwipes(): void {
    let [lastY, owed] = [0, 0];
    this.sheet.addEventListener("pointerdown", ({ clientY }) => ([lastY, owed] = [clientY, 0]));
    this.sheet.addEventListener("pointermove", ({ pointerType, clientY }) => {
      if (pointerType !== "touch") return;
      const [distance, before] = [lastY - clientY, this.frame.scrollTop];
      lastY = clientY;
      if (!this.isScrolledBack) this.frame.scrollTop += distance;
      if (this.frame.scrollTop !== before) return;
      owed += distance / this.rowHeight;
      this.terminal.scrollLines(Math.trunc(owed));
      owed %= 1;
    });
  }
}
