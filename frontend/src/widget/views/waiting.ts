import type { PageClient } from "../../page/client.js";
import type { Problem, Waiting } from "../../protocol.js";
import { h, linkButton, patch } from "../base/dom.js";
import { describeProblem } from "../base/format.js";
import type { Settings } from "../base/options.js";
import { isolateTyping } from "../base/viewport-and-keys.js";
import type { Chat } from "../state/chat.js";
import { problemView } from "./item-view.js";

/** Tells the server what the visitor has seen of staff, and shows its answer: when to expect more, and where. */
export class WaitingView {
  readonly element = h(".waiting", { part: "waiting", "aria-live": "polite" });
  #input = h<HTMLInputElement>("input.plain", { type: "email", autocomplete: "email" });
  #button = h("button.primary");
  #form = h("form", {}, this.#input, this.#button);
  #waiting?: Waiting;
  #problem?: Problem;
  #editing = false;
  #reported = 0;
  #requests = 0;
  #client: PageClient;
  #chat: Chat;
  #redraw: () => void;

  constructor(client: PageClient, chat: Chat, redraw: () => void) {
    this.#client = client;
    this.#chat = chat;
    this.#redraw = redraw;
    isolateTyping(this.#input);
    this.#form.onsubmit = (event) => {
      event.preventDefault();
      this.#post("contact", { email: this.#input.value }).then(
        () => (this.#editing = false),
        (problem) => (this.#problem = problem),
      );
    };
    client.on("reset", () => {
      this.#waiting = this.#problem = undefined;
      this.#editing = false;
      this.#input.value = "";
      this.#reported = 0;
      this.#requests++;
    });
  }

  /** Asks again after each time out of view or offline, since office hours may have ended meanwhile. */
  update(inView: boolean): void {
    const seq = inView && this.#chat.online ? this.#chat.timeline.staffSeq : 0;
    if (seq && seq !== this.#reported) this.#post("seen", { seq }).catch(() => {});
    this.#reported = seq;
  }

  draw(settings: Settings, open: boolean): void {
    const { text } = settings;
    const { notice, email, asksForEmail } = this.#waiting ?? {};
    const showsForm = asksForEmail && (!email || this.#editing);
    const edit = linkButton(text.edit, () => {
      this.#editing = true;
      this.#input.value = email ?? "";
      this.#redraw();
    });
    this.element.hidden = !open;
    this.#input.placeholder = this.#input.ariaLabel = text.email;
    patch(this.#button, [text.emailMe]);
    // The form stays one element in one place, which keeps what is being typed.
    patch(this.element, [
      h("p.muted", { hidden: !notice }, notice, " ", asksForEmail && !showsForm && edit),
      showsForm && this.#form,
      showsForm && this.#problem && problemView(describeProblem(this.#problem, settings)),
    ]);
  }

  async #post(action: string, body: object): Promise<void> {
    const request = ++this.#requests;
    const path = `conversations/${this.#client.conversationId}/${action}/`;
    this.#problem = undefined;
    const waiting = await this.#client.request<Waiting>(path, { body }).finally(this.#redraw);
    if (request === this.#requests) this.#waiting = waiting;
  }
}
