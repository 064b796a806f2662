import { notePage } from "../widget/base/known-page.js";
import { describePage } from "../widget/base/page-context.js";
import type { WidgetAccess } from "../widget/base/page-tools.js";
import { choicesOf, type Field, isLocked, scanPage, shownValue, takesSeveral } from "./fields.js";
import { withoutCardNumbers } from "./privacy.js";

const PART_CHARS = 6000;
const PART_FIELDS = 40;
const VALUE_CHARS = 500;
export const MOST_CHOICES = 30;

function describeField(field: Field) {
  const [first] = field.controls;
  const choices = choicesOf(field)?.map(({ label }) => withoutCardNumbers(label));
  const more = (choices?.length ?? 0) - MOST_CHOICES;
  return {
    label: withoutCardNumbers(field.label),
    type: choices ? (takesSeveral(field) ? "several choices" : "choice") : first.type,
    value: withoutCardNumbers(shownValue(field)).slice(0, VALUE_CHARS),
    choices: choices?.slice(0, MOST_CHOICES),
    moreChoices: more > 0 ? more : undefined,
    required: first.required || undefined,
    locked: isLocked(field) || undefined,
  };
}

/** `read_page`: the visible text and fields, a part at a time. */
export function readPage({ part = 1 }: { part?: number }, widget: WidgetAccess) {
  notePage(widget.browserStore());
  const { text: raw, fields } = scanPage();
  const text = withoutCardNumbers(
    raw
      .replace(/\s*\n\s*/g, "\n")
      .replace(/ +/g, " ")
      .trim(),
  );
  const parts = Math.max(1, Math.ceil(text.length / PART_CHARS), Math.ceil(fields.length / PART_FIELDS));
  if (part > parts) throw new Error(`The page has no part ${part}. Its last is ${parts}.`);
  const { url, title = "" } = describePage({ ...widget.settings(), pageContext: true }) ?? {};
  return {
    url,
    title: withoutCardNumbers(title),
    part: parts > 1 ? `${part} of ${parts}` : undefined,
    text: text.slice((part - 1) * PART_CHARS, part * PART_CHARS),
    fields: fields.slice((part - 1) * PART_FIELDS, part * PART_FIELDS).map(describeField),
  };
}
