// Sends a conversation's forms without leaving the page.
import { offerDraft } from "./draft.js";
import { takeText } from "./kept-text.js";
import { showNotice, showRefusal } from "./notices.js";
import { scrollToLatest } from "./regions.js";

const TIMEOUT_MS = 30_000;
const DRAFT_TIMEOUT_MS = 180_000;

interface Answer {
  error?: string;
  draft?: string;
  location?: string;
}

// One at a time, so that replies arrive in the order in which they were typed.
let latest = Promise.resolve();

/** Returns nothing if the request did not get through, and says why on the page. */
async function post(
  url: string,
  body: FormData,
  refresh: () => Promise<void>,
  timeout = TIMEOUT_MS,
): Promise<Answer | undefined> {
  const send = () => {
    const token = document.querySelector<HTMLInputElement>("[name=csrfmiddlewaretoken]");
    body.set("csrfmiddlewaretoken", token?.value ?? "");
    const headers = { Accept: "application/json" };
    return fetch(url, {
      method: "POST",
      body,
      headers,
      redirect: "manual",
      signal: AbortSignal.timeout(timeout),
    });
  };
  showRefusal("");
  showNotice("not-sent", false);
  try {
    let response = await send();
    if (response.status === 403) {
      await refresh(); // for a new CSRF token
      response = await send();
    }
    if (response.type === "opaqueredirect") return void showNotice("signed-out", true);
    const answer: Answer = await response.json();
    showRefusal(answer.error ?? "");
    return answer.error ? undefined : answer;
  } catch {
    return void showNotice("not-sent", true);
  }
}

/** By the second click of a double click, a redraw may have put another button under the pointer. */
export function ignoreSecondClick(event: MouseEvent): void {
  if (event.detail > 1 && (event.target as Element).closest("[data-region] button")) event.preventDefault();
}

export function sendInPlace(form: HTMLFormElement, refresh: () => Promise<void>): void {
  const box = form.querySelector("textarea");
  const key = form.querySelector<HTMLInputElement>("[name=key]");
  let returns = 0; // how often text has gone back into the box
  let isBusy = false;

  function sendText(box: HTMLTextAreaElement, url: string, body: FormData): void {
    const settle = takeText(box);
    const returnsBefore = returns;
    latest = latest.then(async () => {
      if (returns !== returnsBefore) return; // it went back with the text before it
      // The key changes only after a success, so that sending again after a lost answer stores nothing twice.
      if (key) body.set("key", key.value);
      const answer = await post(url, body, refresh);
      settle(answer !== undefined);
      if (!answer) returns += 1;
      else if (key) key.value = crypto.getRandomValues(new Uint32Array(3)).join("-");
      if (answer?.location) {
        returns += 1;
        return location.assign(answer.location);
      }
      await refresh();
      scrollToLatest();
    });
  }

  function press(url: string, body: FormData): void {
    if (isBusy) return;
    isBusy = true;
    latest = latest.then(async () => {
      await post(url, body, refresh);
      await refresh();
      isBusy = false;
    });
  }

  async function askForDraft(box: HTMLTextAreaElement, button: HTMLElement, url: string, body: FormData) {
    if (button.ariaBusy === "true") return;
    button.ariaBusy = "true";
    const answer = await post(url, body, refresh, DRAFT_TIMEOUT_MS);
    button.ariaBusy = "false";
    if (answer?.draft) offerDraft(box, answer.draft);
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const button = event.submitter;
    const ownUrl = button?.getAttribute("formaction");
    const url = ownUrl ?? form.action;
    const body = new FormData(form, button);
    if (box && button?.hasAttribute("data-drafts")) askForDraft(box, button, url, body);
    else if (!box || ownUrl) press(url, body);
    else if (box.value.trim()) sendText(box, url, body);
  });

  box?.addEventListener("keydown", (event) => {
    const isComposing = event.isComposing || event.keyCode === 229;
    if (event.key !== "Enter" || event.shiftKey || isComposing) return;
    event.preventDefault();
    if (box.value.trim()) form.requestSubmit();
  });
}
