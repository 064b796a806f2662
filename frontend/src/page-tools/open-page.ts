import type { WidgetAccess } from "../widget/base/page-tools.js";
import { isCheckable } from "./fields.js";
import { textOf } from "./text.js";

const LINK_MS = 30_000;

/** Says whether a form that saves something holds input that it was not served with. */
function hasUnsentInput(): boolean {
  const controls = document.querySelectorAll<HTMLInputElement>(
    "form:is([method=post i], [hx-post]) :is(input, textarea)",
  );
  return [...controls].some(
    (control) =>
      // A browser fills in passwords by itself, and gives these two types a value of its own.
      !["password", "range", "color"].includes(control.type) &&
      !control.matches(":autofill") &&
      (isCheckable(control)
        ? control.checked !== control.defaultChecked
        : control.value !== control.defaultValue),
  );
}

/** `open_page`: follows a link of its own making, so that htmx, Turbo or a router treats it like any other. */
export function openPage({ url: given }: { url: string }, widget: WidgetAccess) {
  const url = new URL(given, location.origin);
  if (url.origin !== location.origin) throw new Error("Only this site's own pages can be opened.");
  if (url.href === location.href) return "The user is on that page already.";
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
