import { PRIVATE } from "../widget/base/page-context.js";
import { type Control, isSecret } from "./privacy.js";
import { isInView, isPrivate, lineOf, walk } from "./walk.js";

const NOT_FIELDS = ["submit", "button", "reset", "image", "file"];
const LABEL_CHARS = 80;

/** One thing that a visitor fills in: a control, or a group of radio buttons or checkboxes. */
export interface Field {
  /** What the visitor sees it called. No two on a page are alike. */
  label: string;
  controls: [Control, ...Control[]];
}

export interface Choice {
  label: string;
  element: HTMLOptionElement | HTMLInputElement;
}

export const isCheckable = (control: Element): control is HTMLInputElement & { type: "checkbox" | "radio" } =>
  control.matches("input:is([type=checkbox], [type=radio])");

export const isChosen = ({ element }: Choice): boolean =>
  element instanceof HTMLOptionElement ? element.selected : element.checked;

function labelOf(element: Element): string {
  const root = element.getRootNode() as Document;
  const named = element.getAttribute("aria-labelledby")?.split(/\s+/) ?? [];
  const labels = [...((element as Control).labels ?? element.querySelectorAll(":scope > legend"))];
  const text =
    named
      .map((id) => lineOf(root.getElementById(id)))
      .join(" ")
      .trim() ||
    element.getAttribute("aria-label") ||
    labels.map(lineOf).join(" ");
  return text.replace(/[\s:*]+$/, "").slice(0, LABEL_CHARS);
}

/** A styled checkbox hides the input itself, and shows its label. */
const isShown = (control: Control) =>
  isInView(control) || (isCheckable(control) && [...(control.labels ?? [])].some(isInView));

/** Reads the page's text, and the fields that may be read and filled. */
export function scanPage(): { text: string; fields: Field[] } {
  if (isPrivate(document.body)) return { text: "", fields: [] };
  const groups: Field["controls"][] = [];
  const text = walk(document.body, (control) => {
    const label = `${labelOf(control)} ${control.getAttribute("placeholder") ?? ""}`;
    if (NOT_FIELDS.includes(control.type) || isSecret(control, label) || !isShown(control)) return;
    const { name, form, type } = control;
    const isSame = ([first]: Field["controls"]) =>
      first.name === name && first.form === form && first.type === type;
    const group = name && isCheckable(control) && groups.find(isSame);
    if (group) group.push(control);
    else groups.push([control]);
  });
  const taken = new Set<string>();
  const fields = groups.map((controls) => {
    const [first] = controls;
    const isGroup = controls.length > 1 || first.type === "radio";
    const labelled = isGroup ? first.closest("fieldset, [role=radiogroup], [role=group]") : first;
    const base =
      (labelled && labelOf(labelled)) || first.getAttribute("placeholder") || first.name || first.type;
    let label = base;
    for (let number = 2; taken.has(label.toLowerCase()); number++) label = `${base} (${number})`;
    taken.add(label.toLowerCase());
    return { label, controls };
  });
  return { text, fields };
}

/** Lists a field's choices, or gives nothing if it takes text or is a lone checkbox. */
export function choicesOf({ controls }: Field): Choice[] | undefined {
  const [first] = controls;
  if (first instanceof HTMLSelectElement) {
    const offered = [...first.options].filter((option) => !option.hidden && !option.closest(PRIVATE));
    return offered.map((element) => ({ label: element.label, element }));
  }
  if (controls.length > 1 || first.type === "radio")
    return controls
      .filter(isCheckable)
      .map((element) => ({ label: labelOf(element) || element.value, element }));
}

export const takesSeveral = ({ controls: [first] }: Field): boolean =>
  ["checkbox", "select-multiple"].includes(first.type);

export const isLocked = ({ controls }: Field): boolean =>
  controls.every((control) => control.matches(":disabled, [readonly]"));

/** Writes a field's value as `fill_form` takes it. */
export function shownValue(field: Field): string {
  const [first] = field.controls;
  const chosen = choicesOf(field)?.filter(isChosen);
  if (chosen) return chosen.map(({ label }) => label).join("; ");
  return isCheckable(first) ? (first.checked ? "yes" : "no") : first.value;
}
