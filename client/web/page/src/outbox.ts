// One session's input, on its way to the server: in order, each piece once, and never long after it was meant.

import { explain, Refusal, type, type Typing } from "./api";

/** Input that has not arrived in this time is withdrawn, since its question may be gone. */
const FRESH_MS = 10_000;
const FIRST_TIMEOUT_MS = 4000;
const LAST_TIMEOUT_MS = 20_000;
/** The slowest upload that is waited for. */
const CHARACTERS_PER_MS = 50;
const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 2000;
/** A bare Enter this soon after another one arrived is a double tap: nobody has read the next question yet. */
const DOUBLE_TAP_MS = 600;
const REMARK_MS = 3000;

export class Outbox {
  /** What the user should know about the latest input. It is empty if that arrived. */
  note = "";
  /** Resolves to whether the latest input arrived. */
  private queue = Promise.resolve(true);
  private pending = 0;
  private isInDoubt = false;
  private entersPending = 0;
  private enteredAt = -Infinity;
  private remark?: number;

  constructor(
    private readonly sessionId: string,
    private readonly changed: () => void,
  ) {}

  /** Resolves to whether it is known to have arrived. `epoch` is the server's, and is unset while the page is offline. */
  async send(typing: Typing, epoch: string | undefined): Promise<boolean> {
    // This is likely to be the same answer again, and the note already says to wait.
    if (this.isInDoubt) return false;
    const entersLine = typing.keys.includes("Enter");
    if (entersLine && !typing.text && (this.entersPending > 0 || performance.now() - this.enteredAt < DOUBLE_TAP_MS)) {
      if (await this.queue) this.tellBriefly("A second Enter so soon was ignored.");
      return false;
    }
    const deadline = Date.now() + FRESH_MS;
    const before = this.pending > 0 ? this.queue : Promise.resolve(true);
    this.pending++;
    if (entersLine) this.entersPending++;
    // What was meant to follow input that failed would mean something else without it.
    this.queue = before.then((arrived) => arrived && this.deliver(typing, epoch, deadline));
    const arrived = await this.queue;
    this.pending--;
    if (entersLine) this.entersPending--;
    if (entersLine && arrived) this.enteredAt = performance.now();
    return arrived;
  }

  /** Repeats the request under one id until the server says what became of it. */
  private async deliver(typing: Typing, epoch: string | undefined, deadline: number): Promise<boolean> {
    if (epoch === undefined) return this.conclude("Not sent. The server cannot be reached.");
    if (Date.now() > deadline) return this.conclude("Not sent: what you entered while the input before it was on its way.");
    const id = crypto.getRandomValues(new Uint32Array(4)).join("-");
    const upload = (typing.text?.length ?? 0) / CHARACTERS_PER_MS;
    for (let tries = 0; ; tries++) {
      const request = Date.now() > deadline ? { id, epoch, withdraw: true } : { id, epoch, ...typing };
      try {
        await type(this.sessionId, request, Math.min(FIRST_TIMEOUT_MS * 2 ** tries, LAST_TIMEOUT_MS) + upload);
        return this.conclude("");
      } catch (error) {
        if (error instanceof Refusal && error.isFinal) {
          const verdict = error.neverTyped ? "Not sent." : "Delivery unknown: look at the screen before you send it again.";
          return this.conclude(`${verdict} ${explain(error)}`);
        }
      }
      this.isInDoubt = true;
      this.tell("Delivery unknown. Finding out; nothing more is sent until then.");
      await new Promise((resolve) => setTimeout(resolve, Math.min(FIRST_RETRY_MS * 2 ** tries, LAST_RETRY_MS)));
    }
  }

  private conclude(failure: string): boolean {
    this.isInDoubt = false;
    this.tell(failure);
    return !failure;
  }

  private tell(note: string): void {
    clearTimeout(this.remark);
    this.note = note;
    this.changed();
  }

  private tellBriefly(note: string): void {
    this.tell(note);
    this.remark = setTimeout(() => this.tell(""), REMARK_MS);
  }
}
