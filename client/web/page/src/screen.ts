// The terminal. It always has the session's own size, and its text shrinks to suit the window.

import { Unicode11Addon } from "@xterm/addon-unicode11";
import { WebLinksAddon } from "@xterm/addon-web-links";
import { Terminal } from "@xterm/xterm";

import { element } from "./dom";
import { terminalTheme } from "./palette";

/** The OSC in which the holder gives its size: see `size_mark` in persist-model. */
const SIZE_MARK = 7690;
const MAX_SIZE = 1000;
const FONT = { largest: 15, comfortable: 13, smallest: 11 };
const LINE_HEIGHT = 1.15;
/** Room for the scroll bar. */
const MARGIN = 14;

export interface Size {
  cols: number;
  rows: number;
}

export class Screen {
  readonly terminal: Terminal;
  private readonly sheet = element("div", "sheet");
  private readonly observer = new ResizeObserver(() => this.scale());
  private readonly ruler = document.createElement("canvas").getContext("2d")!;

  constructor(private readonly frame: HTMLElement) {
    this.terminal = new Terminal({
      allowProposedApi: true,
      fontFamily: getComputedStyle(frame).fontFamily,
      lineHeight: LINE_HEIGHT,
      minimumContrastRatio: 4.5,
      scrollback: 100_000,
      theme: terminalTheme(),
    });
    this.terminal.loadAddon(new Unicode11Addon());
    this.terminal.loadAddon(new WebLinksAddon());
    this.terminal.unicode.activeVersion = "11";
    this.terminal.parser.registerOscHandler(SIZE_MARK, (mark) => this.takeSize(mark));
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
    return viewportY < baseY;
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

  private takeSize(mark: string): boolean {
    const [cols = 0, rows = 0] = mark.split(";").map(Number);
    if ([cols, rows].every((length) => Number.isInteger(length) && length > 0 && length <= MAX_SIZE)) {
      this.terminal.resize(cols, rows);
      this.scale();
    }
    return true;
  }

  /** What does not fit with the smallest text is reached by scrolling, starting from the cursor's row. */
  private scale(): void {
    const { cols, rows, options, buffer } = this.terminal;
    const fits = (room: Size): boolean => room.cols >= cols && room.rows >= rows;
    let fontSize = FONT.largest;
    while (fontSize > FONT.smallest && !fits(this.capacity(fontSize))) fontSize -= 0.5;
    options.fontSize = fontSize;
    requestAnimationFrame(() => {
      const below = this.rowHeight * (buffer.active.cursorY + 3);
      this.frame.scrollTop = below - this.frame.clientHeight;
    });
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
