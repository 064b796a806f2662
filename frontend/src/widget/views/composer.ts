import type { DraftFiles } from "../../attachments/host.js";
import { directionOf, h, iconButton, patch } from "../base/dom.js";
import type { Settings } from "../base/options.js";

interface ComposerHandlers {
  onInput(draft: string): void;
  onSubmit(content: string, attachments?: string[]): void;
  onStop(): void;
}

// Safari ends a composition before the Enter that ended it, and marks that key only with this code.
const IME_KEY = 229;

/** Draws the input in which the visitor writes, with its Send and Stop buttons. */
export class Composer {
  readonly input = h<HTMLTextAreaElement>("textarea", { rows: 1, part: "input", enterkeyhint: "send" });
  #button = h(".submit");
  readonly element = h(".composer", { part: "composer" }, this.input, this.#button);
  /** Set once attachments.js has loaded. */
  files?: DraftFiles;
  #handlers: ComposerHandlers;
  #maxChars?: number | null;
  #sizedFor?: string;

  constructor(handlers: ComposerHandlers) {
    const { input } = this;
    this.#handlers = handlers;
    input.oninput = () => handlers.onInput(input.value);
    input.onkeydown = (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === IME_KEY) return;
      event.preventDefault();
      this.submit();
    };
    // Pressing the button must not close a phone's keyboard.
    this.#button.onmousedown = (event) => event.preventDefault();
  }

  get tooLong(): boolean {
    const limit = this.#maxChars ?? Infinity;
    const content = this.input.value.trim();
    return content.length > limit && [...content].length > limit;
  }

  set(draft: string): void {
    this.input.value = draft;
    this.#handlers.onInput(draft);
  }

  draw({ text, placeholder, limits }: Settings, turnIsRunning: boolean): void {
    const { input } = this;
    const empty = !input.value.trim() && !this.files?.any;
    this.files?.draw();
    this.#maxChars = limits.MESSAGE_CHARS;
    input.placeholder = placeholder;
    input.ariaLabel = text.message;
    input.dir = directionOf(input.value);
    patch(this.#button, [
      // The second half of a double click on Send must not land on Stop.
      turnIsRunning &&
        iconButton("stop", text.stop, ({ detail }) => detail < 2 && this.#handlers.onStop(), {
          part: "send",
        }),
      !(turnIsRunning && empty) &&
        iconButton("send", text.send, () => this.submit(), {
          part: "send",
          "aria-disabled": `${empty || this.tooLong}`,
        }),
    ]);
    if (this.#sizedFor === input.value) return;
    input.style.height = "";
    if (input.value && !input.scrollHeight) return;
    if (input.value) input.style.height = `${input.scrollHeight}px`;
    this.#sizedFor = input.value;
  }

  submit(): void {
    const content = this.input.value.trim();
    const { files } = this;
    if (!(content || files?.any) || this.tooLong) return;
    const attachments = files?.take();
    if (files && !attachments) return;
    this.set("");
    this.#handlers.onSubmit(content, attachments);
  }
}
