import { isKnownPage, notePage } from "../widget/base/known-page.js";
import { describePage } from "../widget/base/page-context.js";
import type { WidgetAccess } from "../widget/base/page-tools.js";
import { isSmallScreen } from "../widget/base/viewport-and-keys.js";
import { holds, type State, setState, settle, stateOf } from "./controls.js";
import {
  type Choice,
  choicesOf,
  type Field,
  isCheckable,
  isLocked,
  scanPage,
  shownValue,
  takesSeveral,
} from "./fields.js";
import { type Change, showChanges } from "./marks.js";
import { type Control, withoutCardNumbers } from "./privacy.js";
import { MOST_CHOICES } from "./read-page.js";

const MOST_LISTED_FIELDS = 60;
const FORMATS: Record<string, string> = {
  date: "2030-12-31",
  time: "23:59",
  "datetime-local": "2030-12-31T23:59",
  month: "2030-12",
  week: "2030-W52",
  number: "12.5",
  color: "#336699",
};

const plain = (text: string) =>
  text
    .toLowerCase()
    .replace(/[\s_:*]+/g, " ")
    .trim();
const listed = (items: { label: string }[], most: number) =>
  items
    .slice(0, most)
    .map(({ label }) => JSON.stringify(label))
    .join(", ") + (items.length > most ? " and more" : "");

function findField(fields: Field[], label: string): Field | undefined {
  const named = fields.filter(({ controls }) => plain(controls[0].name) === plain(label));
  return (
    fields.find((field) => plain(field.label) === plain(label)) ?? (named.length === 1 ? named[0] : undefined)
  );
}

function choose(field: Field, choices: Choice[], value: string): Choice["element"][] {
  const open = choices.filter(({ element }) => !element.matches(":disabled"));
  const find = (text: string) =>
    open.find(({ label }) => plain(label) === plain(text)) ??
    open.find(({ element }) => plain(element.value) === plain(text));
  const wanted =
    takesSeveral(field) && !find(value) ? value.split(";").filter((text) => text.trim()) : [value];
  return wanted.map((text) => {
    const choice = find(text);
    if (!choice) throw new Error(`Its choices are ${listed(open, MOST_CHOICES)}.`);
    return choice.element;
  });
}

/** Works out what each of a field's controls must hold, and throws if the value does not suit it. */
function plan(field: Field, value: string): [Control, State][] {
  const [first] = field.controls;
  const choices = choicesOf(field);
  if (isLocked(field)) throw new Error("It cannot be changed.");
  if (withoutCardNumbers(value) !== value) throw new Error("Only the user may enter a card number.");
  if (choices) {
    const chosen = choose(field, choices, value);
    if (first instanceof HTMLSelectElement) {
      // Of several choices, those that are private, hidden or disabled stay as they are.
      const isOpen = (option: Element) =>
        !option.matches(":disabled") && choices.some(({ element }) => element === option);
      const wanted = [...first.options].filter((option) =>
        first.multiple && !isOpen(option) ? option.selected : chosen.includes(option),
      );
      return [[first, wanted.map((option) => option.value)]];
    }
    // Choosing a radio button clears the others.
    const controls = field.controls.filter((each) => takesSeveral(field) || each === chosen[0]);
    return controls.map((control) => [control, chosen.includes(control as HTMLInputElement)]);
  }
  if (isCheckable(first)) {
    if (!/^(yes|true|on|1|no|false|off|0|)$/.test(plain(value))) throw new Error('It takes "yes" or "no".');
    return [[first, /^(yes|true|on|1)$/.test(plain(value))]];
  }
  const { maxLength } = first as HTMLInputElement;
  if (maxLength >= 0 && value.length > maxLength)
    throw new Error(`It takes at most ${maxLength} characters.`);
  // A browser empties a field that is given a value in the wrong format.
  const trial = Object.assign(document.createElement("input"), { type: first.type });
  trial.value = value;
  if (
    first.type in FORMATS &&
    value &&
    (first.type === "color" ? trial.value !== value.toLowerCase() : !trial.value)
  )
    throw new Error(`Write it like ${FORMATS[first.type]}.`);
  return [[first, value]];
}

/** Fills one field, and adds what that changed to `changes`. Throws if the page did not take the value. */
async function fill(field: Field, value: string, changes: Change[]): Promise<void> {
  const planned = plan(field, value);
  const before = field.controls.map(stateOf);
  for (const [control, state] of planned) {
    setState(control, state);
    await settle();
  }
  const changed = field.controls
    .map((control, index) => ({ control, before: before[index] as State, after: stateOf(control) }))
    .filter((change) => !holds(change.control, change.before));
  changes.push(...changed);
  if (!changed.length && !planned.every(([control, state]) => holds(control, state)))
    throw new Error("The page did not accept the value.");
}

/** `fill_form`: fills fields in the order given, and leaves the form for the visitor to send. */
export async function fillForm(
  { fields: given }: { fields: { label: string; value: string }[] },
  widget: WidgetAccess,
) {
  const store = widget.browserStore();
  if (!isKnownPage(store)) {
    notePage(store);
    const page = describePage(widget.settings());
    throw new Error(
      `Nothing was filled, since the user is now on another page${page ? ` (${page.url})` : ""}. Call again only if the values are meant for this one.`,
    );
  }
  const changes: Change[] = [];
  const filled: { label: string; value: string; warning?: string }[] = [];
  const notFilled: { label: string; reason: string }[] = [];
  let missing = false;
  for (const { label, value } of given) {
    // Afresh each time, since one field may reveal or replace the next.
    const field = findField(scanPage().fields, label);
    missing ||= !field;
    try {
      if (!field) throw new Error("The page shows no such field that you may fill.");
      await fill(field, value, changes);
      const warning = field.controls[0].validationMessage || undefined;
      filled.push({ label, value: withoutCardNumbers(shownValue(field)), warning });
    } catch (error) {
      notFilled.push({ label, reason: withoutCardNumbers((error as Error).message) });
    }
  }
  if (changes.length) {
    if (isSmallScreen()) widget.makeWay();
    showChanges(changes, widget.settings());
  }
  const fieldsOnPage = missing
    ? withoutCardNumbers(listed(scanPage().fields, MOST_LISTED_FIELDS))
    : undefined;
  const next = filled.length
    ? "Unless the page saves by itself, the form is not sent. Ask the user to check it and send it."
    : undefined;
  const data = { filled, notFilled: notFilled.length ? notFilled : undefined, fieldsOnPage, next };
  const error = filled.length ? "Some fields were not filled." : "Nothing was filled.";
  return notFilled.length ? { success: false, error, data } : { success: true, data };
}
