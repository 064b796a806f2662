// Builds the panel's sections around the messages. Each is a pure function of what it is given.

import { type Child, directionOf, h, icon, iconButton, link } from "../base/dom.js";
import { describeProblem } from "../base/format.js";
import type { Settings } from "../base/options.js";
import type { Chat } from "../state/chat.js";
import { problemView } from "./item-view.js";
import { hasEnded } from "./tool-view.js";

export interface Controls {
  send(content: string): void;
  close?(): void;
  toggleConversationList(): void;
  newConversation(): void;
  giveConsent(): void;
}

/** Builds the title and its buttons. */
export function header(
  settings: Settings,
  { timeline }: Chat,
  controls: Controls,
  inConversationList: boolean,
): Child[] {
  const { text, agentName } = settings;
  const close = controls.close && iconButton("close", text.close, controls.close);
  if (settings.hideHeader && !inConversationList) return [close];
  const staff = timeline.handoff === "active";
  return [
    inConversationList
      ? iconButton("back", text.back, controls.toggleConversationList)
      : h(".avatar", { part: "avatar" }, icon(staff ? "person" : "spark")),
    h(
      ".names",
      {},
      h("p.title", {}, inConversationList ? text.history : staff ? text.staff : agentName),
      !inConversationList && !staff && h("p.muted", {}, text.subtitle),
    ),
    !inConversationList && iconButton("clock", text.history, controls.toggleConversationList),
    iconButton("compose", text.newConversation, controls.newConversation),
    close,
  ];
}

/** Builds a button for each suggested question or quick reply. */
export const suggestionButtons = (replies: { label: string; value: string }[], controls: Controls): Child =>
  replies.length > 0 &&
  h(
    ".chips",
    {},
    ...replies.map(({ label, value }) =>
      h(
        "button.chip",
        { part: "suggestion", dir: directionOf(label), onclick: () => controls.send(value) },
        label,
      ),
    ),
  );

export const questions = (settings: Settings) => settings.questions.map((label) => ({ label, value: label }));

export const typingIndicator = (label: string): HTMLElement =>
  h(".typing", { role: "img", "aria-label": label, part: "typing" }, h("i"), h("i"), h("i"));

/** Builds what follows the last message: suggestions, the typing indicator or an error. */
export function afterMessages(settings: Settings, chat: Chat, controls: Controls): Child[] {
  const { text } = settings;
  const { timeline } = chat;
  const last = timeline.items.at(-1);
  if (!last) return [suggestionButtons(questions(settings), controls)];
  if (timeline.turnIsRunning || timeline.sending) {
    const showsActivity = last.kind === "tool" ? !hasEnded(last) : last.state === "streaming";
    return [!showsActivity && chat.online && timeline.handoff === "none" && typingIndicator(text.typing)];
  }
  const retry = () => chat.command({ type: "retry" });
  return [
    timeline.status === "stopped" && last.state !== "stopped" && h("p.status", {}, text.stopped),
    timeline.error && problemView(describeProblem(timeline.error, settings), text.retry, retry),
    timeline.status === "done" && suggestionButtons(timeline.quickReplies, controls),
  ];
}

/** Builds the error or offline line between the messages and the composer. */
export function notices(settings: Settings, chat: Chat, tooLong: boolean): Child[] {
  const { text, limits, locale } = settings;
  const count = limits.MESSAGE_CHARS?.toLocaleString(locale) ?? "";
  const problem = settings.enabled
    ? (tooLong && text.tooLong.replace("{count}", count)) ||
      (chat.problem && describeProblem(chat.problem, settings))
    : text.unavailable;
  return [
    problem ? problemView(problem, "") : !chat.online && h("p.status", {}, icon("spinner"), text.offline),
  ];
}

/** Builds the card that asks for consent. */
export const consent = ({ text }: Settings, controls: Controls): HTMLElement =>
  h(
    ".card.consent",
    { part: "consent" },
    h("p", {}, text.consent),
    h("button.primary", { onclick: controls.giveConsent }, text.agree),
  );

/** Builds the links under the composer. */
export function footer(
  { text, privacyUrl, handoffAllowed }: Settings,
  chat: Chat,
  started: boolean,
): Child[] {
  const { handoff } = chat.timeline;
  const ask = handoff === "none";
  return [
    handoffAllowed &&
      started &&
      handoff !== "active" &&
      h("button.link", { onclick: () => chat.askForPerson(ask) }, ask ? text.askPerson : text.cancelPerson),
    privacyUrl && link(privacyUrl, [text.privacy], true),
  ];
}
