// Keeps the launcher and its panel usable, whatever the page does round them.

import { h } from "./dom.js";

/** More than a scrollbar's width. */
const SLACK_PX = 40;

/**
 * An ancestor with a transform, a filter or containment takes the window's place for fixed elements. Then the
 * widget moves to the top layer, and only then, since no z-index counts there. Returns the check.
 */
export function escapeAncestors(root: HTMLElement): () => void {
  const probe = root.appendChild(h(".probe"));
  const check = () => {
    const [box] = probe.getClientRects();
    const off = box && [box.top, box.width - innerWidth, box.height - innerHeight];
    if (!off?.some((pixels) => Math.abs(pixels) > SLACK_PX) || !root.showPopover) return;
    root.popover = "manual";
    if (!root.matches(":popover-open")) root.showPopover();
  };
  // The check changes the probe's size, which an observer's own callback must not do.
  new ResizeObserver(() => requestAnimationFrame(check)).observe(probe);
  return check;
}

/** Hides the widget's focus from the page, where an open modal would pull it back. */
export function evadeFocusTraps(root: HTMLElement, signal: AbortSignal): void {
  const hide = (event: FocusEvent) => {
    const entered = event.type === "focusout" ? event.relatedTarget : event.target;
    if (entered && entered === (root.getRootNode() as ShadowRoot).host) event.stopPropagation();
  };
  for (const name of ["focus", "focusin", "focusout"] as const)
    addEventListener(name, hide, { signal, capture: true });
}
