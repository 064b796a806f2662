import { type Control, PRIVATE, shownAddress } from "./privacy.js";

const SKIPPED = `${PRIVATE}, masheev-widget, masheev-filled, script, style, noscript, template, iframe, svg, [inert]`;

export const isControl = (element: Element): element is Control => element.matches("input, select, textarea");

/** Says whether an element is drawn, and not moved off the page's top or side as a trap for robots is. */
export function isInView(element: Element): boolean {
  const { width, height, right, bottom, left } = element.getBoundingClientRect();
  // What is merely scrolled out of a box is not positioned by itself.
  const isAway =
    right + scrollX < -1000 || left + scrollX > 9000 || (bottom + scrollY < -1000 && isPlaced(element));
  const isDrawn = element.checkVisibility({ opacityProperty: true, visibilityProperty: true });
  return isDrawn && width > 1 && height > 1 && !isAway && !element.closest("[aria-hidden=true]");
}

function isPlaced(element: Element | null): boolean {
  return (
    !!element && (Number.parseFloat(getComputedStyle(element).top) < -1000 || isPlaced(element.parentElement))
  );
}

/** Lists the nodes that are drawn inside an element, through open shadow roots and their slots. */
function childrenOf(element: Element): Iterable<Node> {
  if (element instanceof HTMLSlotElement) return element.assignedNodes({ flatten: true });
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
  const { display, visibility, opacity } = getComputedStyle(element);
  if (display === "none" || opacity === "0") return "";
  if (element instanceof HTMLImageElement) return visibility === "visible" ? ` ${element.alt} ` : "";
  let text = "";
  for (const child of childrenOf(element)) {
    if (child instanceof Element) text += walk(child, onControl);
    else if (child instanceof Text && visibility === "visible") text += child.data.replace(/\s+/g, " ");
  }
  // Only a whole page is read with its links and headings.
  if (onControl && text.trim()) {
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
