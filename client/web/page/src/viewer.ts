// One open session: its terminal, the connection that feeds it, and the controls around it.

import type { Composer } from "./composer";
import { isPressed, part, setPressed } from "./dom";
import { Goodbye, Link } from "./link";
import { terminalTheme } from "./palette";
import { Reader } from "./reader";
import { Screen, type Size } from "./screen";
import { isLive, standing, summary, type Session } from "./session";

/** The server takes messages of up to 1M, and a paste can be more. */
const CHUNK = 64 * 1024;

export class Viewer {
  private readonly screen = new Screen(part("screen"));
  private readonly terminal = this.screen.terminal;
  private readonly reader = new Reader(part("reader"), this.terminal);
  private readonly listeners = new AbortController();
  private readonly observer = new ResizeObserver(() => this.arrange());
  private readonly link: Link;
  /** The bytes drawn from the present connection. */
  private progress = { drawn: 0 };
  private goodbye?: Goodbye;
  /** What is wrong with the connection. */
  private trouble = "";
  /** Unset until the user chooses. */
  private wantsWrap?: boolean;
  /** The size to go back to, while the user has resized the session to this window. */
  private sizeBefore?: Size;

  constructor(
    readonly id: string,
    private readonly composer: Composer,
  ) {
    this.link = new Link(`sessions/${id}/terminal`, {
      opened: () => this.opened(),
      message: (data) => this.draw(new Uint8Array(data as ArrayBuffer)),
      lost: (reason) => this.report(reason),
      closed: (why) => this.closed(why),
    });
    composer.turnTo(id);
    this.showNote();
    setPressed(part("fit"), false);
    this.listenToTerminal();
    this.listenToControls();
    this.observer.observe(part("stage"));
    this.arrange();
  }

  dispose(): void {
    this.observer.disconnect();
    this.listeners.abort();
    this.link.close();
    this.reader.dispose();
    this.screen.dispose();
    this.composer.turnTo(undefined);
    part("name").textContent = part("about").textContent = "";
  }

  describe(session: Session, readOnly: boolean): void {
    const { text, tone } = standing(session);
    part("name").textContent = session.name;
    part("about").textContent = summary(session);
    part("viewer").dataset.tone = tone;
    if (part("state").textContent !== text) part("state").textContent = text;
    const isMute = readOnly || !isLive(session);
    part("composer").hidden = part("fit").hidden = this.terminal.options.disableStdin = isMute;
    if (this.goodbye === Goodbye.Ended && isLive(session)) this.link.connect();
  }

  /** A phone's keyboard would cover what its owner came to read. */
  focus(): void {
    if (matchMedia("(pointer: fine)").matches && !this.isWrapped) this.terminal.focus();
    else part("viewer").focus();
  }

  recolour(): void {
    this.terminal.options.theme = terminalTheme();
    this.reader.refresh();
  }

  suspend(): void {
    this.link.close();
  }

  resume(): void {
    if (this.goodbye === undefined) this.link.connect();
  }

  /** When there is news of the composer's input. */
  sent(arrived: boolean): void {
    this.showNote();
    if (arrived) this.showLatest();
  }

  private listenToTerminal(): void {
    const { terminal } = this;
    terminal.onData((text) => this.composer.takeChord(text) || this.type(new TextEncoder().encode(text)));
    terminal.onBinary((text) => this.type(Uint8Array.from(text, (byte) => byte.charCodeAt(0))));
    terminal.onWriteParsed(() => this.reader.refresh());
    terminal.onResize(() => this.arrange());
    terminal.buffer.onBufferChange(() => this.arrange());
    terminal.onScroll(() => this.offerLatest());
    terminal.attachCustomKeyEventHandler((event) => {
      // The terminal takes Tab, so the keyboard needs another way out. This is also persist's usual detach key.
      if (event.ctrlKey && event.key === "\\") {
        part("wrap").focus();
        return false;
      }
      // With a selection, Ctrl-C is the browser's, and copies.
      return !(event.ctrlKey && event.key === "c" && terminal.hasSelection());
    });
  }

  private listenToControls(): void {
    const on = (id: string, event: string, act: () => void): void =>
      part(id).addEventListener(event, act, { signal: this.listeners.signal });
    on("wrap", "click", () => {
      this.wantsWrap = !this.isWrapped;
      this.arrange();
    });
    on("fit", "click", () => this.toggleFit());
    on("latest", "click", () => this.showLatest());
    on("rejoin", "click", () => this.link.connect());
    on("reader", "scroll", () => {
      this.reader.scrolled();
      this.offerLatest();
    });
  }

  private opened(): void {
    this.goodbye = undefined;
    this.progress = { drawn: 0 };
    this.report("");
  }

  private closed(why: Goodbye): void {
    this.goodbye = why;
    this.report(why === Goodbye.Detached ? "Detached." : "");
  }

  private report(trouble: string): void {
    this.trouble = trouble;
    this.showNote();
  }

  private showNote(): void {
    const text = this.composer.note || this.trouble;
    part("note").hidden = !text;
    part("note-text").textContent = text;
    part("rejoin").hidden = this.goodbye !== Goodbye.Detached;
  }

  /** The server sends more only as we report progress. */
  private draw(bytes: Uint8Array): void {
    const { progress } = this;
    this.terminal.write(bytes, () => {
      progress.drawn += bytes.length;
      if (progress === this.progress) this.link.send(JSON.stringify(progress));
    });
  }

  private type(bytes: Uint8Array): void {
    for (let start = 0; start < bytes.length; start += CHUNK) this.link.send(bytes.subarray(start, start + CHUNK));
  }

  private toggleFit(): void {
    const { cols, rows } = this.terminal;
    this.link.send(JSON.stringify({ resize: this.sizeBefore ?? this.screen.roomFor }));
    this.sizeBefore = this.sizeBefore ? undefined : { cols, rows };
    this.wantsWrap = undefined;
    setPressed(part("fit"), this.sizeBefore !== undefined);
  }

  private get isWrapped(): boolean {
    return isPressed(part("wrap"));
  }

  /** Wraps what is too wide, unless it is a full-screen program, whose layout matters. */
  private arrange(): void {
    const wrap = this.wantsWrap ?? (this.screen.overflows && this.terminal.buffer.active.type === "normal");
    const isAtLatest = part("latest").hidden || wrap !== this.isWrapped;
    setPressed(part("wrap"), wrap);
    part("reader").hidden = !wrap;
    part("screen").inert = wrap;
    if (isAtLatest) this.showLatest();
  }

  private showLatest(): void {
    if (this.isWrapped) this.reader.showLatest();
    else this.terminal.scrollToBottom();
    this.offerLatest();
  }

  private offerLatest(): void {
    part("latest").hidden = !(this.isWrapped ? this.reader : this.screen).isScrolledBack;
  }
}
