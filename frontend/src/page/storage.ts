import type { OpenedSession } from "../protocol.js";

interface Owned {
  visitorId?: string;
  signedIn?: boolean;
}

/** One JSON object in web storage, or in memory where that is missing, forbidden or full. */
export class Store<Values extends object> {
  #memory: Partial<Values> & Owned = {};
  #usable = "document" in globalThis;
  #area: "localStorage" | "sessionStorage";
  #key: string;

  constructor(area: "localStorage" | "sessionStorage", key: string) {
    this.#area = area;
    this.#key = key;
  }

  read(): Partial<Values> & Owned {
    try {
      if (this.#usable) this.#memory = { ...JSON.parse(globalThis[this.#area].getItem(this.#key) ?? "{}") };
    } catch {
      // Memory has the latest.
    }
    return this.#memory;
  }

  write(changes: Partial<Values> | Owned, kept = this.read()): void {
    this.#memory = { ...kept, ...changes };
    try {
      if (this.#usable) globalThis[this.#area].setItem(this.#key, JSON.stringify(this.#memory));
    } catch {
      this.#usable = false;
    }
  }

  /** Empties the store if it was another visitor's. */
  claim({ visitorId, signedIn }: OpenedSession): void {
    const stored = this.read();
    this.write({ visitorId, signedIn }, sameVisitor(stored, { visitorId, signedIn }) ? stored : {});
  }
}

/** An anonymous visitor who signs in is still the same person. */
export const sameVisitor = (before: Owned | undefined, now: Owned): boolean =>
  !before?.visitorId || before.visitorId === now.visitorId || (!before.signedIn && !!now.signedIn);
