import { type Child, h } from "../base/dom.js";
import type { Settings } from "../base/options.js";
import { isolateTyping } from "../base/viewport-and-keys.js";
import type { ChatActions } from "../state/chat.js";
import type { MessageItem } from "../state/timeline.js";

const MOST_CHARACTERS = 1000;

/** Asks for a comment under an answer that the visitor has just rated. */
export function commentForm(
  { id, rating, comment }: MessageItem,
  { text }: Settings,
  actions: ChatActions,
): Child {
  if (!rating || !comment) return;
  if (comment.sent) return h("p.status", { role: "status" }, text.commentSent);
  const input = h<HTMLInputElement>("input", {
    "aria-label": text.comment,
    placeholder: text.comment,
    value: comment.text,
    maxlength: MOST_CHARACTERS,
    dir: "auto",
  });
  isolateTyping(input);
  const form = h("form.comment", {}, input, h("button.link", {}, text.sendComment));
  form.onsubmit = (event) => {
    event.preventDefault();
    if (!input.value.trim()) return;
    // The form is about to go, and would take the focus with it.
    form.parentElement?.querySelector<HTMLElement>("[aria-pressed=true]")?.focus();
    actions.comment(id, input.value);
  };
  return form;
}
