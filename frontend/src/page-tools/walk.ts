import { PRIVATE } from "../widget/base/page-context.js";
import { type Control, shownAddress } from "./privacy.js";

const SKIPPED = `${PRIVATE}, masheev-widget, masheev-filled, script, style, noscript, template, iframe, svg, canvas, video, audio, object, [inert]`;

export const isControl = (element: Element): element is Control => element.matches("input, select, textarea");

/** Says whether an element hides what is in it, by having no room or by being moved off the page. */
function isPutAway(element: Element): boolean {
  const { width, height, right, bottom, left } = element.getBoundingClientRect();
  const style = getComputedStyle(element);
  if (element.matches("html, body") || style.display === "contents") return false;
  const isShut =
    (width <= 1 && style.overflowX !== "visible") || (height <= 1 && style.overflowY !== "visible");
  // What is merely scrolled out of a box is not positioned by itself.
  const isMoved = (...offsets: string[]) => offsets.some((offset) => Number.parseFloat(offset) < -500);
  return (
    isShut ||
    (right + scrollX <= 0 && isMoved(style.left, style.marginLeft)) ||
    (bottom + scrollY <= 0 && isMoved(style.top, style.marginTop)) ||
    (left + scrollX >= document.documentElement.scrollWidth && isMoved(style.right, style.marginRight))
  );
}

const isWithinPutAway = (element: Element | null): boolean =>
  !!element && (isPutAway(element) || isWithinPutAway(element.parentElement));

/** Says whether an element is drawn, and not put away as a trap for robots is. */
export function isInView(element: Element): boolean {
  const { width, height, right, left } = element.getBoundingClientRect();
  const isAway = right + scrollX < -1000 || left + scrollX > 9000 || isWithinPutAway(element);
  const isDrawn = element.checkVisibility({ opacityProperty: true, visibilityProperty: true });
  return isDrawn && width > 1 && height > 1 && !isAway && !element.closest("[aria-hidden=true]");
}

/** Lists the nodes that are drawn inside an element, through open shadow roots and their slots. */
function childrenOf(element: Element): Iterable<Node> {
  if (element instanceof HTMLSlotElement && element.assignedNodes().length) return element.assignedNodes();
  if (element instanceof HTMLDetailsElement && !element.open)
    return element.querySelectorAll(":scope > summary");
  return (element.shadowRoot ?? element).childNodes;
}

/** Gives the text that a visitor can see in an element. Its controls go to `onControl`, and not into the text. */
export function walk(element: Element, onControl?: (control: Control) => void): string {
  if (element.matches(SKIPPED)) return "";
  if (isControl(element)) {
    onControl?.(element);
    return " ";
  }
  const { display, visibility, opacity, contentVisibility, fontSize } = getComputedStyle(element);
  if (display === "none" || opacity === "0" || contentVisibility === "hidden") return "";
  if (element instanceof HTMLImageElement) return visibility === "visible" ? ` ${element.alt} ` : "";
  let text = "";
  for (const child of childrenOf(element)) {
    if (child instanceof Element) text += walk(child, onControl);
    else if (child instanceof Text && visibility === "visible" && fontSize !== "0px")
      text += child.data.replace(/\s+/g, " ");
  }
  // Only a whole page is read with its links and headings. A label may be for screen readers alone.
  if (onControl && text.trim()) {
    if (isPutAway(element)) return "";
    const address = element instanceof HTMLAnchorElement && shownAddress(element);
    if (address) text = `[${text.trim().replace(/\s+/g, " ")}](${address})`;
    if (/^H[1-6]$/.test(element.tagName)) text = `# ${text.trim()}`;
  }
  if (display === "table-cell") return `${text.trim()} | `;
  return /^(inline|contents)/.test(display) && element.tagName !== "BR" ? text : `\n${text}\n`;
}

/** Says whether an element is private, or inside something that is, even across shadow roots. */
export function isPrivate(element: Element): boolean {
  const root = element.getRootNode();
  return !!element.closest(PRIVATE) || (root instanceof ShadowRoot && isPrivate(root.host));
}

/** Gives an element's visible text on one line. */
export const lineOf = (element?: Element | null): string =>
  element && !isPrivate(element) ? walk(element).replace(/\s+/g, " ").trim() : "";
