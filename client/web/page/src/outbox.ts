// One session's input, on its way to the server: in order, each piece once, and never long after it was meant.
// It is stored until the server has said what became of it, so a reload goes on where the page left off.

import { explain, Refusal, type, type Typing } from "./api";
import { load, save } from "./storage";

/** Input that has not arrived in this time is withdrawn, since its question may be gone. */
const FRESH_MS = 10_000;
const FIRST_TIMEOUT_MS = 4000;
const LAST_TIMEOUT_MS = 20_000;
/** The slowest upload that is waited for. */
const CHARACTERS_PER_MS = 50;
const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 2000;
/** A bare Enter this soon after another one arrived is a double tap: nobody has read the next question yet. */
export const DOUBLE_TAP_MS = 600;
const REMARK_MS = 3000;
const SENT_MS = 10_000;
const MAX_LABEL = 60;

/** What became of the latest input. */
export interface Delivery {
  state: "sending" | "sent" | "failed" | "unknown" | "ignored";
  text: string;
  /** When it stops being shown, unless that is left to the next input. */
  until?: number;
}

interface Entry {
  id: string;
  epoch: string;
  deadline: number;
  /** What to call it. A single key has no name, and is reported only if it runs into trouble. */
  label: string;
  isSecret: boolean;
  /** A password's is lost in a reload, after which the page can only ask what became of it. */
  typing?: Typing;
}

export interface Post {
  /** The server's, while the page is connected to it. */
  epoch: () => string | undefined;
  changed: (sessionId: string, arrived: boolean) => void;
  /** Gives back text that is not known to have arrived. */
  returned: (sessionId: string, text: string) => void;
}

export class Outbox {
  delivery?: Delivery;
  /** The id of the question that the page's own input has used up, which the list may not know yet. */
  spent?: string;
  private pending: Entry[] = [];
  /** Resolves to whether the latest input arrived. */
  private queue = Promise.resolve(true);
  private isInDoubt = false;
  private enteredAt = -Infinity;
  private timer?: number;

  constructor(
    private readonly sessionId: string,
    private readonly post: Post,
  ) {
    const stored = load<{ delivery?: Delivery; pending: Entry[] }>("outbox", sessionId);
    stored?.pending.forEach((entry) => this.enqueue(entry));
    if (stored) this.show(stored.delivery);
  }

  get isBusy(): boolean {
    return this.pending.length > 0;
  }

  /** Returns whether it was taken. */
  send(typing: Typing, isSecret = false): boolean {
    // This is likely to be the same answer again, and the note already says to wait.
    if (this.isInDoubt) return false;
    const isRecent = this.pending.some(entersLine) || performance.now() - this.enteredAt < DOUBLE_TAP_MS;
    if (isRecent && !typing.text && typing.keys?.includes("Enter")) {
      const remark = (): void => this.tell("ignored", "A second Enter so soon was ignored.", REMARK_MS);
      void this.queue.then((arrived) => arrived && remark());
      return false;
    }
    const [epoch, label] = [this.post.epoch(), isSecret ? "the password" : labelOf(typing)];
    if (epoch === undefined) return this.refuse("The server cannot be reached.");
    const id = crypto.getRandomValues(new Uint32Array(4)).join("-");
    this.enqueue({ id, epoch, deadline: Date.now() + FRESH_MS, label, isSecret, typing });
    this.tell("sending", label && `Sending ${label}…`);
    return true;
  }

  /** Says why some input was not even tried. */
  refuse(reason: string): false {
    this.tell("failed", `Not sent. ${reason}`);
    return false;
  }

  dismiss(): void {
    this.tell("ignored", "");
  }

  private enqueue(entry: Entry): void {
    const before = this.isBusy ? this.queue : Promise.resolve(true);
    this.pending.push(entry);
    this.spent = entry.typing?.saw?.question ?? this.spent;
    this.queue = before.then(async (isTurn) => {
      // What was meant to follow input that failed would mean something else without it.
      const outcome = isTurn ? await this.deliver(entry) : this.delivery;
      if (isTurn && outcome?.state !== "sent") this.giveBack();
      return this.conclude(entry, outcome);
    });
  }

  private giveBack(): void {
    const texts = this.pending.map(({ isSecret, typing }) => !isSecret && typing?.text).filter(Boolean);
    if (texts.length > 0) this.post.returned(this.sessionId, texts.join("\n"));
  }

  /** Repeats the request under one id until the server says what became of it. */
  private async deliver({ id, epoch, deadline, label, typing }: Entry): Promise<Delivery> {
    const upload = (typing?.text?.length ?? 0) / CHARACTERS_PER_MS;
    const what = label && ` ${label}`;
    for (let tries = 0; ; tries++) {
      const request = typing && Date.now() <= deadline ? { id, epoch, ...typing } : { id, epoch, withdraw: true };
      try {
        await type(this.sessionId, request, Math.min(FIRST_TIMEOUT_MS * 2 ** tries, LAST_TIMEOUT_MS) + upload);
        return { state: "sent", text: label && `Sent ${label}`, until: Date.now() + SENT_MS };
      } catch (error) {
        if (error instanceof Refusal && error.isFinal) {
          if (error.neverTyped) return { state: "failed", text: `Not sent${what && `:${what}`}. ${explain(error)}` };
          const text = `Delivery unknown: look at the screen before you send${what || " it"} again. ${explain(error)}`;
          return { state: "unknown", text };
        }
      }
      this.isInDoubt = true;
      this.tell("sending", `Sending${what}… No word from the server yet; nothing more is sent until there is.`);
      await new Promise((resolve) => setTimeout(resolve, Math.min(FIRST_RETRY_MS * 2 ** tries, LAST_RETRY_MS)));
    }
  }

  private conclude(entry: Entry, outcome: Delivery | undefined): boolean {
    const arrived = outcome?.state === "sent";
    this.pending.shift();
    this.isInDoubt = false;
    if (arrived && entersLine(entry)) this.enteredAt = performance.now();
    if (!arrived && this.spent === entry.typing?.saw?.question) this.spent = undefined;
    const next = this.pending.at(-1)?.label;
    this.show(arrived && next ? { state: "sending", text: `Sending ${next}…` } : outcome);
    this.post.changed(this.sessionId, arrived);
    return arrived;
  }

  private tell(state: Delivery["state"], text: string, forMs?: number): void {
    this.show({ state, text, until: forMs && Date.now() + forMs });
    this.post.changed(this.sessionId, false);
  }

  private show(delivery: Delivery | undefined): void {
    clearTimeout(this.timer);
    this.delivery = delivery?.text ? delivery : undefined;
    if (this.delivery?.until) this.timer = setTimeout(() => this.dismiss(), this.delivery.until - Date.now());
    const pending = this.pending.map((entry) => (entry.isSecret ? { ...entry, typing: undefined } : entry));
    save("outbox", this.sessionId, this.delivery || this.isBusy ? { delivery: this.delivery, pending } : undefined);
  }
}

function entersLine({ typing }: Entry): boolean {
  return typing?.answer !== undefined || typing?.keys?.includes("Enter") === true;
}

function labelOf({ text, answer }: Typing): string {
  if (answer !== undefined) return answer ? "Yes" : "No";
  const letters = [...(text ?? "").slice(0, 2 * MAX_LABEL + 1)];
  return text ? `“${letters.slice(0, MAX_LABEL).join("")}${letters.length > MAX_LABEL ? "…" : ""}”` : "";
}

/** Every session's outbox. */
export class Outboxes {
  private readonly all = new Map<string, Outbox>();

  constructor(private readonly post: Post) {}

  of(sessionId: string): Outbox {
    if (!this.all.has(sessionId)) this.all.set(sessionId, new Outbox(sessionId, this.post));
    return this.all.get(sessionId)!;
  }
}
