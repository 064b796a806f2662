// Redraws parts of a page from the server's HTML. A region's children are matched by their `data-key`.

// Each child as the server last sent it, so that an unchanged one keeps its selection and open details.
const sent = new WeakMap<Element, string>();
const transcript = document.getElementById("masheev-transcript");

const childrenOf = (region: Element) => [...region.children] as HTMLElement[];
const regionsIn = (root: ParentNode) => [...root.querySelectorAll<HTMLElement>("[data-region]")];

export function remember(root: ParentNode): void {
  for (const part of regionsIn(root).flatMap(childrenOf)) sent.set(part, part.outerHTML);
}

function patch(region: HTMLElement, fresh: HTMLElement | null): void {
  const hadFocus = region.contains(document.activeElement);
  const shown = new Map(childrenOf(region).map((part) => [part.dataset.key, part]));
  const parts = (fresh ? childrenOf(fresh) : []).map((part) => {
    const old = shown.get(part.dataset.key);
    return old && sent.get(old) === sent.get(part) ? old : part;
  });
  for (const old of childrenOf(region)) if (!parts.includes(old)) old.remove();
  parts.forEach((part, index) => {
    if (region.children[index] !== part) region.insertBefore(part, region.children[index] ?? null);
  });
  Object.assign(region.dataset, fresh?.dataset);
  // Not to another button, which the next key would press.
  if (hadFocus && !region.contains(document.activeElement)) {
    if (!region.hasAttribute("tabindex")) region.tabIndex = -1;
    region.focus({ preventScroll: true });
  }
}

const isAtEnd = () =>
  !!transcript && transcript.scrollHeight - transcript.scrollTop - transcript.clientHeight < 40;
const parse = (html: string) => new DOMParser().parseFromString(html, "text/html");

/** Redraws the regions under `root`. One that the server no longer sends is emptied. */
export function redraw(root: HTMLElement, html: string): void {
  const following = isAtEnd();
  const fresh = parse(html);
  remember(fresh);
  for (const region of regionsIn(root)) patch(region, fresh.getElementById(region.id));
  if (following) scrollToLatest();
}

export function scrollToLatest(): void {
  if (transcript) transcript.scrollTop = transcript.scrollHeight;
}

/** Starts at the latest message, and stays there when a phone's keyboard makes the transcript shorter. */
export function followTranscript(): void {
  if (!transcript) return;
  scrollToLatest();
  let wasAtEnd = true;
  transcript.addEventListener("scroll", () => {
    wasAtEnd = isAtEnd();
  });
  new ResizeObserver(() => wasAtEnd && scrollToLatest()).observe(transcript);
}

/** Replaces the link in a `<details>` by what its page holds. If that fails, the link stays. */
export function loadWhenOpened(details: HTMLDetailsElement): void {
  const place = details.lastElementChild as HTMLElement;
  details.addEventListener("toggle", async () => {
    if (!details.open) return;
    const response = await fetch(details.dataset.load ?? "", { redirect: "error" }).catch(() => undefined);
    const loaded = response?.ok && parse(await response.text()).getElementById(place.id);
    if (loaded) place.replaceChildren(...loaded.children);
  });
}
