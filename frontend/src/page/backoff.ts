/** Waits between attempts, for longer each time. */
export class Backoff {
  #waits = 0;
  #endWait?: () => void;

  wait(longestMs = 15_000): Promise<void> {
    // The jitter keeps a restarted server from being met by every page at once.
    const ms = Math.min(longestMs, 250 * 2 ** this.#waits++) * (0.5 + Math.random() / 2);
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, ms);
      this.#endWait = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }

  /** Ends the current wait, and makes the next one short again. */
  reset(): void {
    this.#waits = 0;
    this.#endWait?.();
  }
}
