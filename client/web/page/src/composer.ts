// The keys and the text box. The server encodes what they send, and drops it if the session has moved on.

import type { Sight, Typing } from "./api";
import { isPressed, part, setPressed } from "./dom";
import type { Outbox, Outboxes } from "./outbox";
import type { Glimpse } from "./screen";
import type { Session } from "./session";
import { load, save } from "./storage";

/** persist cannot see that a program on another machine has turned the echo off, so the prompt's words count too. */
const ASKS_FOR_SECRET = /\b(password|passphrase|passcode|pin)\b[^\n]*:$/i;
/** For this long after a key, the screen may not show its effect yet. */
const ECHO_MS = 2000;

interface Draft {
  text: string;
  /** The question that stood when the user began to write. */
  topic?: string;
}

export class Composer {
  private readonly box = part<HTMLTextAreaElement>("text");
  private readonly secret = part<HTMLInputElement>("secret");
  private readonly ctrl = part("ctrl");
  private session?: Session;
  private glimpse: Glimpse = { tail: "", atPrompt: false };
  private draftTopic?: string;
  private editedAt = -Infinity;

  constructor(private readonly outboxes: Outboxes) {
    for (const button of part("composer").querySelectorAll("button")) {
      // Taking the focus would close the soft keyboard.
      button.addEventListener("mousedown", (event) => event.preventDefault());
      const { key } = button.dataset;
      if (key) button.addEventListener("click", () => this.press(key));
    }
    this.ctrl.addEventListener("click", () => {
      setPressed(this.ctrl, !isPressed(this.ctrl));
      if (isPressed(this.ctrl) && !document.activeElement?.closest("#screen")) this.field.focus();
    });
    part("reply").addEventListener("submit", (event) => this.submit(event));
    for (const field of [this.box, this.secret] as HTMLElement[]) {
      field.addEventListener("keydown", (event) => {
        if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
        if (event.repeat) event.preventDefault();
        else this.submit(event);
      });
      field.addEventListener("input", (event) => this.typed(event as InputEvent));
    }
    this.box.addEventListener("beforeinput", () => this.box.value || (this.draftTopic = this.topic));
  }

  /** Follows the open session, and what its screen shows. Each session keeps its own unsent text. */
  show(session: Session | undefined, glimpse: Glimpse): void {
    const isAnother = session?.id !== this.session?.id;
    [this.session, this.glimpse] = [session, glimpse];
    if (isAnother) {
      this.write((session && load<Draft>("draft", session.id)) ?? { text: "" });
      setPressed(this.ctrl, false);
    }
    const isMasked = session?.agent?.kind === "auth" || (glimpse.atPrompt && ASKS_FOR_SECRET.test(glimpse.tail));
    const takesFocus = isMasked && document.activeElement === this.box;
    if (isAnother || !isMasked) this.secret.value = "";
    [this.box.hidden, this.secret.hidden] = [isMasked, !isMasked];
    // The focus never goes the other way, since the rest of a password would then be typed in the clear.
    if (takesFocus) this.secret.focus();
  }

  /** Puts text back, before what has been written since. */
  takeBack(sessionId: string, text: string): void {
    const isOpen = sessionId === this.session?.id;
    const since = isOpen ? this.box.value : load<Draft>("draft", sessionId)?.text;
    const draft = { text: [text, since].filter(Boolean).join("\n") };
    if (isOpen) this.write(draft);
    else save("draft", sessionId, draft);
  }

  /** If Ctrl is down and `text` is one character, presses them together. */
  takeChord(text: string): boolean {
    const isChord = isPressed(this.ctrl) && /^[ -~]$/.test(text);
    if (isChord) this.press(text);
    return isChord;
  }

  private get field(): HTMLInputElement | HTMLTextAreaElement {
    return this.secret.hidden ? this.box : this.secret;
  }

  private get outbox(): Outbox {
    return this.outboxes.of(this.session?.id ?? "");
  }

  /** Tells the question that stands from the next. Unlike its id, it outlasts a key. */
  private get topic(): string | undefined {
    const agent = this.session?.agent;
    const stands = agent?.state === "blocked" && (agent.source !== "prompt" || agent.question !== this.outbox.spent);
    return stands ? `${agent.since} ${agent.message}` : undefined;
  }

  /** `answers` is whether the input would answer a plain prompt, and not just edit its line. */
  private sight(answers: boolean): Sight {
    const agent = this.session?.agent;
    const isEditing = this.field === this.box && performance.now() - this.editedAt < ECHO_MS;
    return {
      question: (agent?.question !== this.outbox.spent && agent?.question) || undefined,
      asked: agent?.state === "blocked" && agent.source !== "prompt" ? (agent.message ?? "") : undefined,
      tail: this.glimpse.tail,
      at_prompt: answers && this.glimpse.atPrompt && !isEditing,
    };
  }

  private press(name: string): void {
    const key = isPressed(this.ctrl) ? `C-${name}` : name;
    // Ctrl-C is for whatever is going on.
    const typing: Typing = { keys: [key], saw: key === "C-c" ? undefined : this.sight(key === "Enter") };
    if (this.outbox.send(typing)) this.editedAt = key === "Enter" ? -Infinity : performance.now();
    setPressed(this.ctrl, false);
  }

  /** Soft keyboards name no keys, so a chord's letter is taken back out of the box. */
  private typed({ data }: InputEvent): void {
    const { field } = this;
    const end = field.selectionEnd ?? 0;
    if (data && this.takeChord(field.value.slice(end - 1, end))) field.setRangeText("", end - 1, end, "end");
    this.keep();
  }

  private submit(event: Event): void {
    event.preventDefault();
    const { field, outbox, draftTopic } = this;
    const isSecret = field === this.secret;
    if (!isSecret && field.value && draftTopic !== undefined && draftTopic !== this.topic) {
      this.write({ text: field.value });
      outbox.refuse("The question changed while you were writing. Send it again if it still applies.");
    } else if (outbox.send({ text: field.value, keys: ["Enter"], saw: this.sight(true) }, isSecret)) {
      [field.value, this.editedAt] = ["", -Infinity];
      this.keep();
    }
  }

  private write({ text, topic }: Draft): void {
    [this.box.value, this.draftTopic] = [text, topic];
    this.keep();
  }

  private keep(): void {
    const text = this.box.value;
    if (this.session) save("draft", this.session.id, text ? { text, topic: this.draftTopic } : undefined);
    this.box.style.height = "";
    if (text && this.box.scrollHeight > 0) this.box.style.height = `${this.box.scrollHeight + 2}px`;
  }
}
