// The row of keys and the text box. The server encodes what they send, for the modes that the program has set.

import type { Typing } from "./api";
import { isPressed, part, setPressed } from "./dom";
import { Outbox } from "./outbox";

export class Composer {
  private readonly box = part<HTMLTextAreaElement>("text");
  private readonly ctrl = part("ctrl");
  private readonly drafts = new Map<string, string>();
  private readonly outboxes = new Map<string, Outbox>();
  private sessionId?: string;
  /** The server's, while the page is connected to it. */
  epoch?: string;

  /** `changed` is called when the note may have changed, and is told if input has just arrived. */
  constructor(private readonly changed: (arrived: boolean) => void) {
    for (const button of part("composer").querySelectorAll("button")) {
      // Taking the focus would close the soft keyboard.
      button.addEventListener("mousedown", (event) => event.preventDefault());
      const { key } = button.dataset;
      if (key) button.addEventListener("click", () => this.press(key));
    }
    this.ctrl.addEventListener("click", () => {
      setPressed(this.ctrl, !isPressed(this.ctrl));
      if (isPressed(this.ctrl) && !document.activeElement?.closest("#screen")) this.box.focus();
    });
    part("reply").addEventListener("submit", (event) => this.submit(event));
    this.box.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      if (event.repeat) event.preventDefault();
      else this.submit(event);
    });
    this.box.addEventListener("input", (event) => this.typed(event as InputEvent));
  }

  /** What became of the open session's latest input, unless it simply arrived. */
  get note(): string {
    return this.outboxes.get(this.sessionId ?? "")?.note ?? "";
  }

  /** Each session keeps its own unsent text. */
  turnTo(sessionId: string | undefined): void {
    if (this.sessionId) this.drafts.set(this.sessionId, this.box.value);
    this.sessionId = sessionId;
    this.write(this.drafts.get(sessionId ?? "") ?? "");
    setPressed(this.ctrl, false);
  }

  /** If Ctrl is down and `text` is one character, presses them together. */
  takeChord(text: string): boolean {
    const isChord = isPressed(this.ctrl) && /^[ -~]$/.test(text);
    if (isChord) this.press(text);
    return isChord;
  }

  private press(key: string): void {
    void this.send({ keys: [isPressed(this.ctrl) ? `C-${key}` : key] });
    setPressed(this.ctrl, false);
  }

  /** Soft keyboards name no keys, so a chord's letter is taken back out of the box. */
  private typed({ data }: InputEvent): void {
    const { value, selectionEnd: end } = this.box;
    if (data && this.takeChord(value.slice(end - 1, end))) this.box.setRangeText("", end - 1, end, "end");
    this.grow();
  }

  private submit(event: Event): void {
    event.preventDefault();
    const [text, sessionId] = [this.box.value, this.sessionId ?? ""];
    this.write("");
    void this.send({ text, keys: ["Enter"] }).then((arrived) => {
      if (arrived) return;
      if (sessionId === this.sessionId) this.write(text + this.box.value);
      else this.drafts.set(sessionId, text + (this.drafts.get(sessionId) ?? ""));
    });
  }

  private async send(typing: Typing): Promise<boolean> {
    const sessionId = this.sessionId ?? "";
    const outbox = this.outboxes.get(sessionId) ?? new Outbox(sessionId, () => this.changed(false));
    this.outboxes.set(sessionId, outbox);
    const arrived = await outbox.send(typing, this.epoch);
    this.changed(arrived && sessionId === this.sessionId);
    return arrived;
  }

  private write(text: string): void {
    this.box.value = text;
    this.grow();
  }

  private grow(): void {
    this.box.style.height = "";
    if (this.box.value) this.box.style.height = `${this.box.scrollHeight + 2}px`;
  }
}
