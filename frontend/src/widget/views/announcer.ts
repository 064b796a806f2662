import type { PageClient } from "../../page/client.js";
import { h } from "../base/dom.js";
import { describeProblem } from "../base/format.js";
import type { Settings } from "../base/options.js";
import { speakerName } from "./item-view.js";
import { spokenText } from "./sources.js";
import { approvalSentence, toolLabel } from "./tool-view.js";

const KEPT_MS = 15_000;

/** Builds a live region that tells screen readers of each whole answer, question and failure, once. */
export function announcer(client: PageClient, current: () => Settings): HTMLElement {
  const region = h(".unseen", { "aria-live": "polite" });
  const say = (words: string) => {
    const line = region.appendChild(h("p", {}, words));
    setTimeout(() => line.remove(), KEPT_MS);
  };
  client.on("message", (message) => {
    const { role } = message;
    if (role !== "user") say(`${speakerName(role, current())}: ${spokenText(message, current())}`);
  });
  client.on("approval:request", (approval) => {
    const { text } = current();
    say(
      `${approval.approver === "staff" ? text.staffApproval : text.approvalNeeded}: ${approvalSentence(approval, text)}`,
    );
  });
  client.on("approval:decided", ({ state }) => state === "approved" && say(current().text.approved));
  client.on("action:done", ({ toolName, state }) => {
    const { text } = current();
    if (state !== "succeeded") say(`${toolLabel(toolName, text)}: ${text[state]}`);
  });
  client.on("handoff", ({ state }) => say(current().text[state]));
  client.on("connection", ({ online, refusal }) => {
    if (!online) say(refusal ? describeProblem(refusal, current()) : current().text.offline);
  });
  client.on("visitor", ({ ending, refusal }) => {
    if (ending) say(current().text.signedOut);
    else if (refusal) say(refusal.message);
  });
  for (const name of ["turn", "unsent"] as const) {
    client.on(name, ({ error }) => error && say(describeProblem(error, current())));
  }
  client.on("reset", () => region.replaceChildren());
  return region;
}
