// The server renders each notice, hidden, so that it is in the page's language.

export type Notice = "offline" | "signed-out" | "not-sent";

export function showNotice(name: Notice, isShown: boolean): void {
  const notice = document.getElementById(`masheev-${name}`);
  if (notice) notice.hidden = !isShown;
}

export function showRefusal(text: string): void {
  const notice = document.getElementById("masheev-refusal");
  if (!notice) return;
  notice.textContent = text;
  notice.hidden = !text;
}

/** Takes everything about a deleted conversation off the page. */
export function clearPage(): void {
  const notice = document.getElementById("masheev-gone");
  if (!notice) return;
  notice.hidden = false;
  document.title = notice.dataset.title ?? "";
  document.querySelector(".breadcrumbs")?.remove();
  document.getElementById("content")?.replaceChildren(notice);
}

/** Puts the number that waits in front of the tab's title. */
export function showCountInTitle(root: HTMLElement): void {
  const count = root.querySelector<HTMLElement>("[data-count]")?.dataset.count;
  if (count === undefined) return;
  const title = document.title.replace(/^\(\d+\+?\) /, "");
  document.title = count === "0" ? title : `(${count}) ${title}`;
}
