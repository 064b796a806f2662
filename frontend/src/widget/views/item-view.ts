import type { ChatMessage } from "../../protocol.js";
import { type Child, directionOf, h, icon, iconButton, linkButton, patch } from "../base/dom.js";
import { describeProblem } from "../base/format.js";
import type { Settings } from "../base/options.js";
import type { ChatActions } from "../state/chat.js";
import type { Item, MessageItem } from "../state/timeline.js";
import { commentForm } from "./comment-form.js";
import { copyButton } from "./copy-button.js";
import { MarkdownView } from "./markdown.js";
import { copiedText, sourceList } from "./sources.js";
import { toolView } from "./tool-view.js";

/** What every row is drawn with. It is replaced when it changes, which redraws them all. */
export interface DrawContext {
  settings: Settings;
  online: boolean;
  actions: ChatActions;
}

/** What a row costs beside its text, in characters' worth of layout. */
const ROW_COST = 150;
/** Text that arrives in bursts is spread over about this long. */
const SMOOTHING_MS = 130;
const FRAME_MS = 16;

/** Builds an error line, with whatever can be done about it. */
export const problemView = (message: string, ...remedies: Child[]): HTMLElement =>
  h(
    ".problem",
    { part: "error" },
    icon("alert"),
    h("p", {}, h("span", { dir: "auto" }, message), ...remedies),
  );

/** Names whoever writes in a role. */
export const speakerName = (role: ChatMessage["role"], { text, agentName }: Settings): string =>
  ({ user: text.you, assistant: agentName, staff: text.staff })[role];

/** Draws one row of the conversation. */
export class ItemView {
  readonly element = h(".row");
  #drawn: unknown[] = [];
  #shown = 0;
  #smooth = false;
  /** When it last drew, if it has text left to show. */
  #behindSince?: number;
  #message?: { label: HTMLElement; bubble: HTMLElement; below: HTMLElement; markdown: MarkdownView };

  /** Says whether the row already shows all of `item`. */
  isCurrent(item: Item, context: DrawContext): boolean {
    return !this.#behindSince && this.#drawn[0] === item && this.#drawn[1] === context;
  }

  /** Draws at most `budget` more characters, and returns what that cost. */
  draw(item: Item, context: DrawContext, budget: number): number {
    const { text } = context.settings;
    this.#drawn = [item, context];
    if (item.kind === "message") return ROW_COST + this.#drawMessage(item, context, budget);
    patch(
      this.element,
      item.kind === "tool"
        ? toolView(item, context.settings, context.actions)
        : [h("p.note", {}, text[item.state])],
    );
    return ROW_COST;
  }

  #drawMessage(item: MessageItem, context: DrawContext, budget: number): number {
    const { role, content } = item;
    if (!this.#message) {
      this.#message = {
        label: h(role === "staff" ? ".speaker" : ".unseen"),
        bubble: h(`.message.${role}`, { part: `message ${role}` }),
        below: h(".below"),
        markdown: new MarkdownView(),
      };
      const { label, bubble, below, markdown } = this.#message;
      if (role !== "user") bubble.append(markdown.element);
      this.element.classList.add(`from-${role}`);
      this.element.append(label, bubble, below);
    }
    const { label, bubble, below, markdown } = this.#message;
    const before = this.#shown;
    patch(label, [speakerName(role, context.settings)]);

    if (role !== "user") {
      const backlog = content.length - before;
      const now = performance.now();
      const share = this.#smooth
        ? (this.#behindSince ? now - this.#behindSince : FRAME_MS) / SMOOTHING_MS
        : 1;
      this.#shown += Math.min(budget, backlog, Math.ceil(Math.abs(backlog) * share) + 2);
      if (/[\udc00-\udfff]/.test(content.charAt(this.#shown))) this.#shown++;
      const behind = this.#shown < content.length;
      this.#behindSince = behind ? now : undefined;
      this.#smooth ||= !behind && item.state === "streaming";
      const growing = behind || item.state === "streaming";
      markdown.draw(content.slice(0, this.#shown), context.settings, growing, item.sources);
      if (behind) return this.#shown - before;
    } else {
      patch(bubble, [content]);
      bubble.dir = directionOf(content);
      bubble.hidden = !content;
      this.#shown = content.length;
      const { attachments } = item;
      if (attachments?.length) {
        const holder =
          this.element.querySelector<HTMLElement>(".files") ?? this.element.insertBefore(h(".files"), bubble);
        context.actions.withFiles((files) => files.show(holder, attachments));
      }
    }
    patch(below, [sourceList(item, context.settings), ...this.#below(item, context)]);
    return Math.abs(this.#shown - before);
  }

  #below(item: MessageItem, { settings, online, actions }: DrawContext): Child[] {
    const { text } = settings;
    const { state, error, turn } = item;
    if (error) {
      const retry = linkButton(text.retry, () => actions.resend(item));
      const edit = linkButton(text.edit, () => actions.edit(item));
      return [problemView(describeProblem(error, settings), retry, edit)];
    }
    if (state === "unsent") return [!online && h("p.status", {}, icon("clock"), text.waiting)];
    const redo = turn
      ? [
          iconButton("redo", text.regenerate, () => actions.regenerate(turn)),
          iconButton("pencil", text.editLast, () => actions.startEditing(turn)),
        ]
      : [];
    const isCut = state === "stopped" || state === "incomplete";
    if (isCut || !item.final || item.role !== "assistant")
      return [isCut && h("p.status", {}, text[state]), turn && h(".actions", {}, ...redo)];
    const thumb = (rating: "up" | "down") =>
      iconButton(
        rating,
        text[rating],
        () => actions.rate(item, item.rating === rating ? undefined : rating),
        {
          "aria-pressed": `${item.rating === rating}`,
        },
      );
    return [
      h(".actions", {}, copyButton(copiedText(item, settings), text), thumb("up"), thumb("down"), ...redo),
      commentForm(item, settings, actions),
    ];
  }
}
