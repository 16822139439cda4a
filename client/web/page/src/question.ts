// Yes and No for a session's question.

import { element } from "./dom";
import { DOUBLE_TAP_MS, type Outbox } from "./outbox";
import type { Session } from "./session";

export class Answers {
  readonly root = element("div", "answers");
  private question?: string;
  private timer?: number;

  /** `session` is unset if the page may not answer. */
  show(session: Session | undefined, outbox: Outbox): void {
    const agent = session?.agent;
    const question = (agent?.answerable && agent.question) || undefined;
    this.root.hidden = !question;
    if (question !== this.question) {
      this.question = question;
      // Each question gets its own buttons, so that a press which began at one cannot end at the next.
      const button = (answer: boolean): HTMLElement => {
        const made = element("button", answer ? "primary" : "plain", answer ? "Yes" : "No");
        made.addEventListener("click", () => outbox.send({ answer, saw: { question } }));
        return made;
      };
      this.root.replaceChildren(...(question ? [button(false), button(true)] : []));
      this.pause();
    }
    this.root.inert = outbox.isBusy || question === outbox.spent;
  }

  /** For buttons that have just come under a finger that was aiming at something else. */
  pause(): void {
    const disable = (is: boolean): void => this.root.querySelectorAll("button").forEach((it) => (it.disabled = is));
    disable(true);
    clearTimeout(this.timer);
    this.timer = setTimeout(() => disable(false), DOUBLE_TAP_MS);
  }
}
