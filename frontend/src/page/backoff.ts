/** Waits that grow longer each time, and can be cut short. */
export class Backoff {
  #waits = 0;
  #wake?: () => void;

  wait(longestMs = 15_000): Promise<void> {
    // The jitter keeps a restarted server from being met by every page at once.
    const ms = Math.min(longestMs, 250 * 2 ** this.#waits++) * (0.5 + Math.random() / 2);
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, ms);
      this.#wake = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }

  reset(): void {
    this.#waits = 0;
    this.#wake?.();
  }
}
