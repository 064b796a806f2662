/** Runs `action` every `ms` while the page is in view, and whenever it comes back into view. */
export function whileInView(ms: number, action: () => unknown, signal: AbortSignal): void {
  if (!globalThis.document) return;
  const run = () => document.hidden || action();
  const timer = setInterval(run, ms);
  document.addEventListener("visibilitychange", run, { signal });
  signal.addEventListener("abort", () => clearInterval(timer));
}
