import type { PageClient } from "../page/client.js";
import { h } from "./dom.js";
import { speaker } from "./item-view.js";
import type { Settings } from "./options.js";
import { approvalSentence } from "./tool-view.js";
import { describeProblem, humanize, spoken } from "./wording.js";

const KEPT_MS = 15_000;

/** A live region that tells screen readers of each whole answer, question and failure, once. */
export function announcer(client: PageClient, current: () => Settings): HTMLElement {
  const region = h(".unseen", { "aria-live": "polite" });
  const say = (words: string) => {
    const line = region.appendChild(h("p", {}, words));
    setTimeout(() => line.remove(), KEPT_MS);
  };
  client.on(
    "message",
    ({ role, content }) => role !== "user" && say(`${speaker(role, current())}: ${spoken(content)}`),
  );
  client.on("approval:request", (approval) => {
    const { text } = current();
    say(
      `${approval.approver === "staff" ? text.staffApproval : text.approvalNeeded}: ${approvalSentence(approval)}`,
    );
  });
  client.on("approval:decided", ({ state }) => state === "approved" && say(current().text.approved));
  client.on("action:done", ({ toolName, state }) => {
    if (state !== "succeeded") say(`${humanize(toolName)}: ${current().text[state]}`);
  });
  client.on("handoff", ({ state }) => say(current().text[state]));
  client.on("connection", ({ online }) => !online && say(current().text.offline));
  for (const name of ["turn", "unsent"] as const) {
    client.on(name, ({ error }) => error && say(describeProblem(error, current())));
  }
  client.on("reset", () => region.replaceChildren());
  return region;
}
