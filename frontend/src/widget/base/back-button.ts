import { isSmallScreen } from "./viewport-and-keys.js";

/** What becomes of the panel's entry in the history when the panel closes. */
export type Leaving = "goBack" | "keep" | "forget";

/** Says whether the browser is at an entry that was made for the panel. */
export const atPanelEntry = (): boolean => !!history.state?.masheev;

/**
 * Gives a panel that fills the screen an entry in the browser's history, so that Back closes it. The entry below
 * has no state meanwhile, or htmx, Turbo or a router would draw the page again on returning to it.
 */
export class BackButton {
  /** The states that were taken from entries, by their addresses. */
  #states = new Map<string, unknown>();
  /** The address of the page on show, once the panel has had an entry on it. */
  #address?: string;

  /** `onMove` is told whether the browser has arrived at one of the panel's entries. */
  constructor(onMove: (atEntry: boolean) => void, signal: AbortSignal) {
    const moved = () => {
      if (atPanelEntry()) this.#address = location.href;
      if (isSmallScreen()) onMove(atPanelEntry());
    };
    const popped = ({ state }: PopStateEvent) => {
      const { href } = location;
      if (!state && this.#states.has(href)) {
        history.replaceState(this.#states.get(href), "");
        this.#states.delete(href);
        // The visitor has jumped here from a later page, which nothing else would now replace.
        if (href !== this.#address) location.reload();
      }
      moved();
    };
    addEventListener("popstate", popped, { signal });
    addEventListener("pageshow", ({ persisted }) => persisted && moved(), { signal });
  }

  enter(): void {
    if (!isSmallScreen()) return;
    const { state } = history;
    this.#address = location.href;
    if (atPanelEntry()) return;
    if (state) this.#states.set(location.href, state);
    history.replaceState(null, "");
    history.pushState({ ...state, masheev: true }, "");
  }

  /** Takes note that htmx or Turbo has replaced the page. */
  pageChanged(): void {
    if (this.#address !== location.href) this.#address = undefined;
  }

  /** Going back would cancel a navigation, so that is only for when the visitor closes the panel. */
  leave(how: Leaving): void {
    if (!atPanelEntry()) return;
    if (how === "goBack") history.back();
    if (how === "forget") history.replaceState({ ...history.state, masheev: false }, "");
  }
}
