// Builds the panel's sections around the messages. Each is a pure function of what it is given.

import { type Child, directionOf, h, icon, iconButton, link, linkButton, safeUrl } from "../base/dom.js";
import { describeProblem } from "../base/format.js";
import type { Settings, Strings } from "../base/options.js";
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

/** Adds what a button's badge shows to its label. */
export const withUnread = (label: string, count: number, text: Strings): string =>
  count ? `${label}. ${text.unread.replace("{count}", `${count}`)}` : label;

export const badge = (count: number): HTMLElement =>
  h("span.badge", { part: "badge" }, count > 9 ? "9+" : `${count}`);

/** Builds the title and its buttons. */
export function header(
  settings: Settings,
  { timeline }: Chat,
  controls: Controls,
  inConversationList: boolean,
  news: number,
): Child[] {
  const { text, agentName } = settings;
  const close = controls.close && iconButton("close", text.close, controls.close);
  if (settings.hideHeader && !inConversationList) return [close];
  const staff = timeline.handoff === "active";
  const history = iconButton("clock", withUnread(text.history, news, text), controls.toggleConversationList);
  if (news) history.append(badge(news));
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
    !inConversationList && history,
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
  const retry = linkButton(text.retry, () => chat.retry());
  // The assistant is silent while a person has the conversation, so there is nothing to try again.
  const error = timeline.handoff === "none" && timeline.error;
  return [
    timeline.status === "stopped" && last.state !== "stopped" && h("p.status", {}, text.stopped),
    error && problemView(describeProblem(error, settings), retry),
    timeline.status === "done" && suggestionButtons(timeline.quickReplies, controls),
  ];
}

/** Builds the link to the site's sign-in page, which comes back to this one. */
function signInLink({ signInUrl, text }: Settings): Child {
  const url = signInUrl && safeUrl(signInUrl);
  if (!url) return;
  const { origin, href } = location;
  url.searchParams.set("next", url.origin === origin ? href.slice(origin.length) : href);
  // In this tab, also on another origin, because this tab has the draft.
  return h("a.link", { href: url.href }, text.signIn);
}

/** Builds the error or offline line between the messages and the composer. */
export function notices(settings: Settings, chat: Chat, tooLong: boolean): Child {
  const { text, limits, locale } = settings;
  const count = limits.MESSAGE_CHARS?.toLocaleString(locale) ?? "";
  const problem = chat.problem ?? chat.refusal;
  if (!settings.enabled) return problemView(text.unavailable);
  if (tooLong) return problemView(text.tooLong.replace("{count}", count));
  if (!problem && chat.online && chat.editing)
    return h("p.status", {}, icon("pencil"), text.editLast, linkButton(text.cancel, chat.stopEditing));
  if (!problem) return !chat.online && h("p.status", {}, icon("spinner"), text.offline);
  const needsSignIn = ["signed_out", "sign_in_required", "bad_credentials"].includes(problem.code);
  const isUnderMessage = chat.timeline.items.some(
    (item) => "error" in item && item.error?.code === problem.code,
  );
  return (
    !isUnderMessage && problemView(describeProblem(problem, settings), needsSignIn && signInLink(settings))
  );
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
    (handoffAllowed || !ask) &&
      started &&
      linkButton(ask ? text.askPerson : text.cancelPerson, () =>
        chat.command({ type: "handoff", requested: ask }),
      ),
    privacyUrl && link(privacyUrl, [text.privacy], true),
  ];
}
