// Tells the server that this member of staff has the conversation open, seldom enough to cost it nothing.

const CHECK_MS = 1000;
const RENEW_MS = 30_000;

export function reportPresence(form: HTMLFormElement): void {
  let reported = "";
  let reportedAt = 0;

  function report(state: string): void {
    [reported, reportedAt] = [state, Date.now()];
    const csrfmiddlewaretoken =
      form.querySelector<HTMLInputElement>("[name=csrfmiddlewaretoken]")?.value ?? "";
    const body = new URLSearchParams({ state, csrfmiddlewaretoken });
    // A failure only means that colleagues are not told.
    fetch(form.dataset.presence ?? "", { method: "POST", body, keepalive: true, redirect: "manual" }).catch(
      () => {},
    );
  }

  setInterval(() => {
    if (document.hidden || !form.isConnected) return;
    const state = form.querySelector("textarea")?.value ? "writing" : "here";
    if (state !== reported || Date.now() - reportedAt >= RENEW_MS) report(state);
  }, CHECK_MS);
  addEventListener("pagehide", () => reported && report("left"));
}
