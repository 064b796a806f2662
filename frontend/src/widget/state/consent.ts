import type { BrowserValues, Store } from "../../page/storage.js";

/** Knows whether the visitor must still agree, and holds the messages that wait for their answer. */
export class Consent {
  #waiting: ((agreed: boolean) => void)[] = [];
  #store: Store<BrowserValues>;
  #isRequired: () => boolean;

  constructor(store: Store<BrowserValues>, isRequired: () => boolean) {
    this.#store = store;
    this.#isRequired = isRequired;
  }

  get needed(): boolean {
    return this.#isRequired() && !this.given;
  }

  get given(): boolean {
    return !!this.#store.read().consent;
  }

  /** Resolves with the visitor's next answer. */
  ask(): Promise<boolean> {
    return new Promise((resolve) => this.#waiting.push(resolve));
  }

  give(): void {
    this.#store.write({ consent: true });
    this.answer(true);
  }

  answer(agreed: boolean): void {
    for (const resolve of this.#waiting.splice(0)) resolve(agreed);
  }
}
