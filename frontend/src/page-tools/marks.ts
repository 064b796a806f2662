import type { Settings } from "../widget/base/options.js";
import { holds, type State, setState, settle } from "./controls.js";
import type { Control } from "./privacy.js";
import { textOf } from "./text.js";

/** What `fill_form` did to one control. */
export interface Change {
  control: Control;
  before: State;
  after: State;
}

declare const STYLES: string;

const MARK = "data-masheev-filled";
/** After these, the page that is cached or drawn next must not have the marks. */
const LEAVING = ["turbo:before-cache", "htmx:beforeHistorySave"];

function sheetOf(css: string): CSSStyleSheet {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(css);
  return sheet;
}

// Two rings, so that one of them shows on any background. A focused field keeps the site's own outline.
const markSheet = sheetOf(
  `[${MARK}]:not(:focus-visible){outline:2px dashed var(--masheev-filled,#b45309);outline-offset:1px;box-shadow:0 0 0 4px #fde68a}`,
);
const noticeSheet = sheetOf(STYLES);

/** The changes that are marked now, oldest first, and what removes their marks and notice. */
let shown: { changes: Change[]; clear(): void } | undefined;

/** Puts back what the fields held, except where the visitor has changed them since. */
async function undo(changes: Change[]): Promise<void> {
  const steps = new Map<Control, Change>();
  for (const change of changes) {
    const earlier = steps.get(change.control);
    const follows = earlier && JSON.stringify(earlier.after) === JSON.stringify(change.before);
    steps.set(change.control, follows ? { ...change, before: earlier.before } : change);
  }
  const untouched = [...steps.values()].filter(({ control, after }) => holds(control, after));
  // A radio button that was cleared stays so if the visitor has since chosen a third.
  const isOverruled = ({ control, after }: Change) =>
    control.type === "radio" &&
    !after &&
    !untouched.some((other) => other.control.name === control.name && other.after);
  // In the order of filling, since a later field's choices may depend on an earlier one. Ticks come first.
  const ordered = untouched.filter((step) => !isOverruled(step));
  const clearsRadio = ({ control, before }: Change) => control.type === "radio" && !before;
  for (const { control, before } of [
    ...ordered.filter((step) => !clearsRadio(step)),
    ...ordered.filter(clearsRadio),
  ]) {
    setState(control, before);
    await settle();
  }
}

function notice(settings: Settings, onUndo: () => void, onKeep: () => void) {
  const text = textOf(settings);
  const element = <Tag extends keyof HTMLElementTagNameMap>(
    tag: Tag,
    properties: Partial<HTMLElementTagNameMap[Tag]>,
  ) => Object.assign(document.createElement(tag), properties);
  const status = element("p", { role: "status" });
  const bar = element("div", { popover: "manual", role: "region", ariaLabel: settings.agentName });
  bar.part.add("notice");
  bar.dataset.scheme = settings.colorScheme;
  bar.dir = settings.dir ?? "";
  if (settings.locale) bar.lang = settings.locale;
  bar.append(
    status,
    element("button", { textContent: text.undoFill, onclick: onUndo }),
    element("button", { textContent: text.keepFill, onclick: onKeep }),
  );
  // A screen reader announces only what changes in a region that it knows of.
  setTimeout(() => status.append(text.filled), 50);
  const host = document.createElement("masheev-filled");
  const shadow = host.attachShadow({ mode: "open" });
  shadow.adoptedStyleSheets = [noticeSheet];
  shadow.append(bar);
  return { host, bar };
}

/** Marks the changed fields, and offers to undo them, until the form is sent or the page changes. */
export function showChanges(latest: Change[], settings: Settings): void {
  const changes = [...(shown?.changes ?? []), ...latest].filter(({ control }) => control.isConnected);
  shown?.clear();
  const first = latest.find(({ control }) => control.isConnected)?.control;
  if (!first) return;
  const listening = new AbortController();
  const { signal } = listening;
  const controls = changes.map(({ control }) => control);
  const gone = new MutationObserver(() => controls.some((control) => control.isConnected) || clear());
  const clear = () => {
    shown = undefined;
    listening.abort();
    gone.disconnect();
    for (const control of controls) control.removeAttribute(MARK);
    host.remove();
  };
  const close = () => {
    clear();
    first.focus({ preventScroll: true });
  };
  const onUndo = () => {
    close();
    void undo(changes);
  };
  const { host, bar } = notice(settings, onUndo, close);
  shown = { changes, clear };

  for (const { control, after } of changes) {
    const root = control.getRootNode() as Document;
    if (!root.adoptedStyleSheets.includes(markSheet)) root.adoptedStyleSheets.push(markSheet);
    if (holds(control, after) && (after || control.type !== "radio")) control.setAttribute(MARK, "");
    control.addEventListener("input", () => control.removeAttribute(MARK), { signal });
    for (const name of ["submit", "reset"]) control.form?.addEventListener(name, clear, { signal });
  }
  for (const name of LEAVING) addEventListener(name, clear, { signal });
  gone.observe(document, { childList: true, subtree: true });
  // Whatever is outside a modal dialog cannot be pressed.
  (first.closest("dialog") ?? document.body).append(host);
  bar.showPopover();
  first.scrollIntoView({ block: "center" });
}
