import { notePage } from "../widget/base/known-page.js";
import type { WidgetAccess } from "../widget/base/page-tools.js";
import { holds, stateOf } from "./controls.js";
import { isCheckable } from "./fields.js";
import type { Control } from "./privacy.js";
import { textOf } from "./text.js";

const LINK_MS = 30_000;

function isChanged(control: Control): boolean {
  if (control instanceof HTMLSelectElement) {
    // A copy's `reset` knows which option a browser starts with.
    const form = document.createElement("form");
    const served = form.appendChild(control.cloneNode(true) as HTMLSelectElement);
    served.removeAttribute("form");
    form.reset();
    return !holds(control, stateOf(served));
  }
  // A browser fills in passwords by itself, and gives these two types a value of its own.
  if (["password", "range", "color"].includes(control.type)) return false;
  return !holds(control, isCheckable(control) ? control.defaultChecked : control.defaultValue);
}

/** Says whether a form that saves something holds input that it was not served with. */
function hasUnsentInput(): boolean {
  const controls = document.querySelectorAll<Control>(
    "form:is([method=post i], [hx-post]) :is(input, textarea, select):not(:autofill)",
  );
  return [...controls].some(isChanged);
}

/** `open_page`: follows a link of its own making, so that htmx, Turbo or a router treats it like any other. */
export function openPage({ url: given }: { url: string }, widget: WidgetAccess) {
  const url = new URL(given, location.origin);
  if (url.origin !== location.origin) throw new Error("Only this site's own pages can be opened.");
  if (url.href === location.href) {
    notePage(widget.browserStore());
    return "The user is on that page already.";
  }
  const isThisPage = !!url.hash && url.href.split("#")[0] === location.href.split("#")[0];
  if (!isThisPage && hasUnsentInput() && !confirm(textOf(widget.settings()).leavePage))
    throw new Error("The user chose to stay, since this page has a form that they have not sent.");

  const link = Object.assign(document.createElement("a"), { href: url.href, target: "_self", hidden: true });
  document.body.append(link);
  (globalThis as { htmx?: { process(element: Element): void } }).htmx?.process(link);
  const isFullLoad = link.dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true }));
  // Not every browser says so itself, or not at once.
  if (isFullLoad && !isThisPage) dispatchEvent(new Event("masheev:leaving"));
  // htmx reads the link's inherited attributes when its response arrives.
  setTimeout(() => link.remove(), LINK_MS);
  return `The browser was sent to ${given}`;
}
