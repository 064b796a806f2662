import { h, icon, iconButton, patch } from "../base/dom.js";
import type { Strings } from "../base/options.js";

const SHOWN_MS = 1500;

async function copy(value: string, near: HTMLElement): Promise<void> {
  if (navigator.clipboard) return navigator.clipboard.writeText(value);
  // Plain HTTP has no clipboard API.
  const field = h<HTMLTextAreaElement>("textarea.unseen", { readonly: true }, value);
  near.after(field);
  field.select();
  document.execCommand("copy");
  field.remove();
  near.focus();
}

/** Builds a button that copies `value` to the clipboard. */
export function copyButton(value: string, text: Strings): HTMLElement {
  return iconButton("copy", text.copy, ({ currentTarget }) => {
    const button = currentTarget as HTMLElement;
    const show = (name: "check" | "copy", label: string) => {
      patch(button, [icon(name)]);
      button.ariaLabel = button.title = label;
    };
    copy(value, button).then(() => {
      show("check", text.copied);
      setTimeout(show, SHOWN_MS, "copy", text.copy);
    }, console.error);
  });
}
