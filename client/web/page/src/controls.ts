// The dialogs that make a session, and that start, restart or stop one.

import { control, create, explain, Refusal, type Action, type Done } from "./api";
import { part } from "./dom";
import { isLive, shortPath, type Overview, type Session } from "./session";

export class Controls {
  private readonly maker = part<HTMLDialogElement>("maker");
  private readonly actions = part<HTMLDialogElement>("actions");
  /** As it was when its dialog opened. */
  private session?: Session;

  constructor(private readonly done: (result: Done, isNew: boolean) => void) {
    for (const dialog of [this.maker, this.actions]) {
      dialog.querySelector(".cancel")!.addEventListener("click", () => dialog.close());
    }
    this.maker.addEventListener("submit", (event) => {
      event.preventDefault();
      const value = (name: string): string => part<HTMLInputElement>(`new-${name}`).value.trim();
      void this.run(this.maker, create({ name: value("name"), command: value("command"), directory: value("directory") }));
    });
    for (const button of this.buttons) {
      button.addEventListener("click", () => void this.run(this.actions, control(this.session!, button.value as Action)));
    }
  }

  offerNew({ sessions, home }: Overview): void {
    const places = new Set(sessions.map(({ workspace }) => shortPath(workspace, home)));
    part("places").replaceChildren(...[...places].map((place) => new Option(place)));
    this.maker.querySelector("form")!.reset();
    this.open(this.maker);
  }

  offerActions(session: Session): void {
    this.session = session;
    part("actions-name").textContent = session.name;
    part("actions-about").textContent = session.doing;
    for (const button of this.buttons) button.hidden = (button.value === "start") === isLive(session);
    this.open(this.actions);
  }

  close(): void {
    for (const dialog of [this.maker, this.actions]) dialog.close();
  }

  private get buttons(): NodeListOf<HTMLButtonElement> {
    return this.actions.querySelectorAll("button[value]");
  }

  private open(dialog: HTMLDialogElement): void {
    dialog.querySelector("output")!.value = "";
    dialog.showModal();
  }

  private async run(dialog: HTMLDialogElement, work: Promise<Done>): Promise<void> {
    const [fields, output] = [dialog.querySelector("fieldset")!, dialog.querySelector("output")!];
    [fields.disabled, output.value] = [true, "Working…"];
    try {
      this.done(await work, dialog === this.maker);
      dialog.close();
    } catch (error) {
      const isKnown = error instanceof Refusal && error.isFinal;
      output.value = isKnown ? explain(error) : "The server did not answer, so this may or may not have happened.";
    }
    fields.disabled = false;
  }
}
