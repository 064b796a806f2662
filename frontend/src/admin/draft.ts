import { appendText } from "./kept-text.js";

/** Shows a drafted reply beside the box. In the box, an Enter that was meant for other text would send it. */
export function offerDraft(box: HTMLTextAreaElement, draft: string): void {
  const panel = document.getElementById("masheev-draft");
  const text = panel?.querySelector(".masheev-text");
  if (!panel || !text) return;
  panel.hidden = false;
  text.textContent = draft;
  panel.onclick = ({ target }) => {
    if (!(target instanceof HTMLButtonElement)) return;
    if (target.value === "use") appendText(box, draft);
    panel.hidden = true;
    box.focus();
  };
}
