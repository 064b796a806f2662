import { BackButton } from "./back-button.js";
import { escapeAncestors, evadeFocusTraps } from "./floating.js";

export type Overlay = ReturnType<typeof overlay>;

/** Sets up what a launcher needs, and a panel that lies over the page. */
export function overlay(root: HTMLElement, onBack: (atEntry: boolean) => void, signal: AbortSignal) {
  const backButton = new BackButton(onBack, signal);
  const checkPlacement = escapeAncestors(root);
  evadeFocusTraps(root, signal);
  return { backButton, checkPlacement };
}
