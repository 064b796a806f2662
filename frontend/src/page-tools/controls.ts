import { isCheckable } from "./fields.js";
import type { Control } from "./privacy.js";

/** What a control holds: text, a tick, or the values of its chosen options. */
export type State = string | boolean | string[];

export function stateOf(control: Control): State {
  if (control instanceof HTMLSelectElement) return [...control.selectedOptions].map(({ value }) => value);
  return isCheckable(control) ? control.checked : control.value;
}

export const holds = (control: Control, state: State): boolean =>
  JSON.stringify(stateOf(control)) === JSON.stringify(state);

/** Changes a control so that the page's scripts notice, as they would a visitor's typing. */
export function setState(control: Control, state: State): void {
  if (holds(control, state)) return;
  // React hears of a tick only by a click.
  if (isCheckable(control) && (state || control.type === "checkbox")) {
    control.click();
    return;
  }
  if (control instanceof HTMLSelectElement) {
    for (const option of control.options) option.selected = (state as string[]).includes(option.value);
  } else {
    // React wraps the element's own setter, and ignores a value that came through that.
    const { prototype } = control instanceof HTMLInputElement ? HTMLInputElement : HTMLTextAreaElement;
    Reflect.set(prototype, isCheckable(control) ? "checked" : "value", state, control);
  }
  for (const name of ["input", "change"])
    control.dispatchEvent(new Event(name, { bubbles: true, composed: true }));
}

/** Lets the page draw what follows from a change, such as the regions of a country. */
export const settle = (): Promise<void> => new Promise((resolve) => setTimeout(resolve));
