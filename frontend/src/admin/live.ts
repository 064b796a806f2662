import { clearPage, showCountInTitle, showNotice } from "./notices.js";
import { redraw, remember } from "./regions.js";

const POLL_MS = 1000;
const SLOW_POLL_MS = 10_000;
const TIMEOUT_MS = 15_000;
const FAILURES_BEFORE_NOTICE = 3;

/** Keeps the regions under one `data-live` element up to date. */
export class LivePart {
  #root: HTMLElement;
  #timer?: number;
  #failures = 0;
  #latest = Promise.resolve();

  constructor(root: HTMLElement) {
    this.#root = root;
    remember(root);
    showCountInTitle(root);
    document.addEventListener("visibilitychange", () => document.hidden || this.refresh());
    this.#timer = setTimeout(() => this.refresh(), POLL_MS / 4);
  }

  /** Asks after any request that is under way, so that an older answer never replaces a newer one. */
  refresh(): Promise<void> {
    this.#latest = this.#latest.then(async () => {
      clearTimeout(this.#timer);
      if (!this.#root.isConnected) return;
      this.#failures = (await this.#poll().catch(() => false)) ? 0 : this.#failures + 1;
      const isOffline = this.#failures >= FAILURES_BEFORE_NOTICE;
      showNotice("offline", isOffline);
      const wait = document.hidden || isOffline ? SLOW_POLL_MS : Number(this.#root.dataset.pollMs ?? POLL_MS);
      this.#timer = setTimeout(() => this.refresh(), wait);
    });
    return this.#latest;
  }

  async #poll(): Promise<boolean> {
    const root = this.#root;
    const url = new URL(root.dataset.live ?? "", location.href);
    const revision = root.querySelector<HTMLElement>("[data-revision]")?.dataset.revision;
    if (revision) url.searchParams.set("seen", revision);
    const response = await fetch(url, { redirect: "manual", signal: AbortSignal.timeout(TIMEOUT_MS) });
    const isSignedOut = response.type === "opaqueredirect";
    showNotice("signed-out", isSignedOut);
    if (response.status === 403 || response.status === 404) clearPage();
    if (response.status === 200) {
      redraw(root, await response.text());
      showCountInTitle(root);
    }
    // Signing in again, in any tab, changes it.
    const token = response.headers.get("X-CSRFToken");
    for (const input of document.querySelectorAll<HTMLInputElement>("[name=csrfmiddlewaretoken]")) {
      if (token) input.value = token;
    }
    return response.ok || isSignedOut;
  }
}
