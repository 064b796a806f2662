// The pieces around the messages. Each is a pure function of what it is given.
import type { Chat } from "./chat.js";
import { type Child, h, icon, iconButton, link } from "./dom.js";
import { problemView } from "./item-view.js";
import type { Settings } from "./options.js";
import { hasEnded } from "./tool-view.js";
import { describeProblem } from "./wording.js";

export interface Controls {
  send(content: string): void;
  close?(): void;
  toggleHistory(): void;
  startAfresh(): void;
  agree(): void;
}

export function header(
  settings: Settings,
  { timeline }: Chat,
  controls: Controls,
  inHistory: boolean,
): Child[] {
  const { text, agentName } = settings;
  const close = controls.close && iconButton("close", text.close, controls.close);
  if (settings.hideHeader && !inHistory) return [close];
  const staff = timeline.handoff === "active";
  return [
    inHistory
      ? iconButton("back", text.back, controls.toggleHistory)
      : h(".avatar", { part: "avatar" }, icon(staff ? "person" : "spark")),
    h(
      ".names",
      {},
      h("p.title", {}, inHistory ? text.history : staff ? text.staff : agentName),
      !inHistory && !staff && h("p.muted", {}, text.subtitle),
    ),
    !inHistory && iconButton("clock", text.history, controls.toggleHistory),
    iconButton("compose", text.newConversation, controls.startAfresh),
    close,
  ];
}

export const chips = (replies: { label: string; value: string }[], controls: Controls): Child =>
  replies.length > 0 &&
  h(
    ".chips",
    {},
    ...replies.map(({ label, value }) =>
      h("button.chip", { part: "suggestion", dir: "auto", onclick: () => controls.send(value) }, label),
    ),
  );

export const questions = (settings: Settings) => settings.questions.map((label) => ({ label, value: label }));

export const typing = (label: string): HTMLElement =>
  h(".typing", { role: "img", "aria-label": label, part: "typing" }, h("i"), h("i"), h("i"));

/** What follows the last message. */
export function tail(settings: Settings, chat: Chat, controls: Controls): Child[] {
  const { text } = settings;
  const { timeline } = chat;
  const last = timeline.items.at(-1);
  if (!last) return [chips(questions(settings), controls)];
  if (timeline.working || timeline.sending) {
    const moving = last.kind === "tool" ? !hasEnded(last) : last.state === "streaming";
    return [!moving && chat.online && timeline.handoff === "none" && typing(text.typing)];
  }
  const retry = () => chat.command({ type: "retry" });
  return [
    timeline.status === "stopped" && last.state !== "stopped" && h("p.status", {}, text.stopped),
    timeline.error && problemView(describeProblem(timeline.error, settings), text.retry, retry),
    timeline.status === "done" && chips(timeline.quickReplies, controls),
  ];
}

/** What stands between the messages and the composer. */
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

export const consent = ({ text }: Settings, controls: Controls): HTMLElement =>
  h(
    ".card.consent",
    { part: "consent" },
    h("p", {}, text.consent),
    h("button.primary", { onclick: controls.agree }, text.agree),
  );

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
