const POLL_MS = 50;
const MOST_POLLS = 40;

const pause = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));
const once = (name: string, target: EventTarget = window) =>
  new Promise((resolve) => target.addEventListener(name, resolve, { once: true }));
const never = () => new Promise(() => {});

/** For each event that begins a change of page, what ends it. After a full load, the next page reports. */
const ENDS: Record<string, (event: CustomEvent) => Promise<unknown>> = {
  beforeunload: never,
  "masheev:leaving": never,
  "htmx:beforeSend": ({ detail }) => once("loadend", detail.xhr),
  "turbo:visit": () => once("turbo:load"),
  "turbo:submit-start": () => once("turbo:submit-end"),
};

export type Navigation = ReturnType<typeof watchNavigation>;

/** Notices whether the page changes from now on, by a full load, htmx, Turbo or a router. */
export function watchNavigation() {
  const { href } = location;
  const watching = new AbortController();
  const options = { capture: true, signal: watching.signal };
  const loaded = new Set<unknown>(document.scripts);
  const ends: Promise<unknown>[] = [];
  for (const name of ["load", "error"])
    document.addEventListener(name, ({ target }) => loaded.add(target), options);
  for (const [name, end] of Object.entries(ENDS))
    addEventListener(name, (event) => ends.push(end(event as CustomEvent)), options);

  return {
    async hasBegun(): Promise<boolean> {
      // A form or a link starts its navigation in a later task.
      if (!ends.length) await pause(10);
      const begun = !!ends.length || href !== location.href;
      if (!begun) watching.abort();
      return begun;
    },

    /** Resolves once the new page is in this document, and its scripts have declared their tools. */
    async ended(): Promise<void> {
      // The list grows when one request leads to another.
      for (const end of ends) await end.then(() => pause(POLL_MS));
      const isLoading = () => [...document.scripts].some((script) => script.src && !loaded.has(script));
      for (let polls = 0; polls < MOST_POLLS && isLoading(); polls++) await pause(POLL_MS);
      await pause(POLL_MS);
      watching.abort();
    },
  };
}
