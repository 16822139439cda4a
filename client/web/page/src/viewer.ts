// One open session: its terminal, the connection that feeds it, and the controls around it.

import type { Composer } from "./composer";
import { Conversation } from "./conversation";
import { isPressed, part, setPressed, setText } from "./dom";
import { Goodbye, Link } from "./link";
import type { Outbox } from "./outbox";
import { terminalTheme } from "./palette";
import { lastLineWith } from "./place";
import { Answers } from "./question";
import { Reader } from "./reader";
import { go } from "./route";
import { Screen } from "./screen";
import { isLive, standing, summary, type Session } from "./session";
import { load, save } from "./storage";

/** The server takes messages of up to 1M, and a paste can be more. */
const CHUNK = 64 * 1024;
/** A repaint is taken to be over when no more of it has come for this long. */
const REPAINT_MS = 2000;

export class Viewer {
  private readonly screen = new Screen(part("screen"));
  private readonly terminal = this.screen.terminal;
  private readonly reader = new Reader(part("reader"), this.terminal);
  private readonly answers = new Answers();
  private readonly listeners = new AbortController();
  private readonly observer = new ResizeObserver(() => this.arrange());
  private readonly link: Link;
  private session?: Session;
  private conversation?: Conversation;
  /** The bytes drawn from the present connection. */
  private progress = { drawn: 0 };
  private goodbye?: Goodbye;
  /** What is wrong with the connection, or with a search. */
  private trouble = "";
  /** Unset until the user chooses. */
  private wantsWrap?: boolean;
  /** A line that a search found, until it is shown. */
  private sought?: string;
  private searchTimer?: number;

  constructor(
    readonly id: string,
    private readonly composer: Composer,
    private readonly outbox: Outbox,
  ) {
    this.link = new Link(`sessions/${id}/terminal`, {
      opened: () => this.opened(),
      message: (data) => this.draw(new Uint8Array(data as ArrayBuffer)),
      lost: (reason) => this.report(reason),
      closed: (why) => this.closed(why),
    });
    part("ask").append(this.answers.root);
    setPressed(part("fit"), load("fit", id) === true);
    this.listenToTerminal();
    this.listenToControls();
    this.observer.observe(part("stage"));
    this.arrange();
  }

  dispose(): void {
    clearTimeout(this.searchTimer);
    this.observer.disconnect();
    this.listeners.abort();
    this.link.close();
    this.composer.show(undefined, this.screen.glimpse);
    this.conversation?.dispose();
    this.reader.dispose();
    this.screen.dispose();
    this.answers.root.remove();
    for (const id of ["name", "about", "asked", "note-text"]) part(id).textContent = "";
  }

  /** `conversation` is the one to show in place of the terminal, and `sought` a line to scroll to. */
  show(session: Session, readOnly: boolean, conversation: string | undefined, sought: string | undefined): void {
    this.session = session;
    const { text, tone } = standing(session);
    part("name").textContent = session.name;
    part("about").textContent = summary(session);
    part("viewer").dataset.tone = tone;
    setText(part("state"), text);
    const isMute = readOnly || !isLive(session);
    part("composer").hidden = this.terminal.options.disableStdin = isMute;
    part("fit").hidden = isMute || conversation !== undefined;
    part("wrap").hidden = conversation !== undefined;
    part("more").hidden = readOnly;
    part("read-only").hidden = !readOnly;
    part("again").hidden = readOnly || isLive(session);
    part("chat").hidden = !conversation && !session.agent?.conversation && session.conversations.length === 0;
    part("ask").hidden = session.agent?.state !== "blocked";
    setText(part("asked"), session.message ?? "It needs an answer.");
    this.answers.show(readOnly ? undefined : session, this.outbox);
    this.composer.show(session, this.screen.glimpse);
    this.showNote();
    this.showConversation(conversation, sought);
    this.conversation?.follow(session);
    if (sought && !conversation) this.seek(sought);
    if (session.attention === "has_news" && !document.hidden) this.link.send(JSON.stringify("seen"));
    if (this.goodbye === Goodbye.Ended && isLive(session)) this.resume(true);
  }

  /** A phone's keyboard would cover what its owner came to read. */
  focus(): void {
    if (matchMedia("(pointer: fine)").matches && !part("screen").inert) this.terminal.focus();
    else part("viewer").focus();
  }

  recolour(): void {
    this.terminal.options.theme = terminalTheme();
    this.reader.redraw();
  }

  suspend(): void {
    this.link.close();
  }

  /** Connects afresh, unless the server has said goodbye. */
  resume(evenSo = false): void {
    if (this.goodbye !== undefined && !evenSo) return;
    this.goodbye = undefined;
    this.link.connect();
  }

  showLatest(): void {
    if (this.conversation) this.conversation.showLatest();
    else if (this.isWrapped) this.reader.showLatest();
    else this.screen.showLatest();
    this.offerLatest();
  }

  private listenToTerminal(): void {
    const { terminal } = this;
    terminal.onData((text) => this.composer.takeChord(text) || this.type(new TextEncoder().encode(text)));
    terminal.onBinary((text) => this.type(Uint8Array.from(text, (byte) => byte.charCodeAt(0))));
    terminal.onWriteParsed(() => {
      if (this.shouldWrap !== this.isWrapped) this.arrange();
      this.reader.refresh();
      this.composer.show(this.session, this.screen.glimpse);
      if (this.sought) this.seek(this.sought);
    });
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
    on("rejoin", "click", () => this.resume(true));
    on("dismiss", "click", () => (this.outbox.delivery ? this.outbox.dismiss() : this.report("")));
    on("chat", "click", () => go({ sessionId: this.id, conversation: this.conversation ? undefined : "latest" }));
    on("reader", "scroll", () => {
      this.reader.scrolled();
      this.offerLatest();
    });
  }

  private opened(): void {
    this.progress = { drawn: 0 };
    this.report("");
    if (isPressed(part("fit")) && !this.terminal.options.disableStdin) this.fit();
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
    const { delivery } = this.outbox;
    const isDetached = this.goodbye === Goodbye.Detached;
    const shown = this.trouble && delivery?.state === "sent" ? undefined : delivery;
    const text = shown?.text ?? this.trouble;
    part("note").hidden = !text;
    part("note").dataset.state = shown?.state;
    setText(part("note-text"), text);
    part("rejoin").hidden = !isDetached;
    part("dismiss").hidden = isDetached || this.outbox.isBusy || shown?.until !== undefined;
  }

  private showConversation(id: string | undefined, sought: string | undefined): void {
    if (id === this.conversation?.id && !sought) return;
    this.conversation?.dispose();
    this.conversation = id ? new Conversation(part("conversation"), this.id, id, sought) : undefined;
    this.arrange();
  }

  private seek(line: string): void {
    clearTimeout(this.searchTimer);
    const row = lastLineWith(this.terminal.buffer.active, line);
    this.sought = row === undefined ? line : undefined;
    if (row !== undefined) {
      (this.isWrapped ? this.reader : this.screen).showRow(row);
      this.offerLatest();
    } else if (this.progress.drawn > 0) {
      this.searchTimer = setTimeout(() => {
        this.sought = undefined;
        this.report("That line is no longer in the scrollback. persist read --all has it.");
      }, REPAINT_MS);
    }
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

  /** The server gives the session its size back when the connection that resized it ends. */
  private toggleFit(): void {
    const fits = !isPressed(part("fit"));
    setPressed(part("fit"), fits);
    save("fit", this.id, fits || undefined);
    this.wantsWrap = undefined;
    if (fits) this.fit();
    else this.resume();
  }

  private fit(): void {
    this.link.send(JSON.stringify({ resize: this.screen.roomFor }));
  }

  private get isWrapped(): boolean {
    return isPressed(part("wrap"));
  }

  /** What is too wide is wrapped, unless it is a full-screen program, whose layout matters. */
  private get shouldWrap(): boolean {
    return this.wantsWrap ?? (!this.screen.isFullScreen && this.screen.overflows);
  }

  private arrange(): void {
    const [wrap, isReading] = [this.shouldWrap, this.conversation !== undefined];
    const isAtLatest = !this.isScrolledBack || wrap !== this.isWrapped || part("conversation").hidden === isReading;
    setPressed(part("wrap"), wrap);
    setPressed(part("chat"), isReading);
    part("conversation").hidden = !isReading;
    part("reader").hidden = !wrap || isReading;
    part("screen").inert = wrap || isReading;
    if (isAtLatest && !isReading) this.showLatest();
    else this.offerLatest();
  }

  private get isScrolledBack(): boolean {
    return !this.conversation && (this.isWrapped ? this.reader : this.screen).isScrolledBack;
  }

  private offerLatest(): void {
    part("latest").hidden = !this.isScrolledBack;
  }
}
