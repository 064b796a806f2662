// Keeps what staff type in the tab's storage, through a reload or a new sign-in, until the server has it.

const onTheirWay = new WeakMap<HTMLTextAreaElement, string[]>();
const storageKey = (box: HTMLTextAreaElement) => `masheev-text:${box.dataset.keep}`;
const joined = (...texts: string[]) => texts.filter(Boolean).join("\n");

function store(box: HTMLTextAreaElement): void {
  const text = joined(...(onTheirWay.get(box) ?? []), box.value);
  try {
    if (text) sessionStorage.setItem(storageKey(box), text);
    else sessionStorage.removeItem(storageKey(box));
  } catch {
    // Storage is blocked, so signing in must leave this page open.
    document.querySelector("#masheev-signed-out a")?.setAttribute("target", "_blank");
  }
}

export function keepText(box: HTMLTextAreaElement): void {
  try {
    box.value ||= sessionStorage.getItem(storageKey(box)) ?? "";
  } catch {
    // `store` deals with it.
  }
  store(box);
  box.addEventListener("input", () => store(box));
}

/** Adds text after whatever has been typed. */
export function appendText(box: HTMLTextAreaElement, text: string): void {
  box.value = joined(box.value, text);
  store(box);
}

/** Empties the box, so that typing can go on. `settle(false)` puts the text back, before what is new. */
export function takeText(box: HTMLTextAreaElement): (wasSent: boolean) => void {
  const waiting = onTheirWay.get(box) ?? [];
  onTheirWay.set(box, waiting);
  waiting.push(box.value);
  box.value = "";
  return (wasSent) => {
    if (wasSent) waiting.shift();
    else box.value = joined(...waiting.splice(0), box.value);
    store(box);
  };
}
