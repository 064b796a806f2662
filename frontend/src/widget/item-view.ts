import type { ChatMessage } from "../protocol.js";
import { copyButton } from "./copy.js";
import { type Child, h, icon, iconButton, patch } from "./dom.js";
import { Markdown } from "./markdown.js";
import type { Settings } from "./options.js";
import type { Item, MessageItem, ToolItem } from "./timeline.js";
import { toolView } from "./tool-view.js";
import { describeProblem } from "./wording.js";

export interface Actions {
  decide(item: ToolItem, approved: boolean): void;
  rate(item: MessageItem, rating: ChatMessage["rating"]): void;
  resend(item: MessageItem): void;
}

export interface Scene {
  settings: Settings;
  online: boolean;
  actions: Actions;
}

/** What a row costs beside its text, in characters' worth of layout. */
const ROW_COST = 150;
/** Text that arrives in bursts is spread over about this long. */
const SMOOTHING_MS = 130;
const FRAME_MS = 16;

export const problemView = (message: string, retryLabel: string, retry?: () => void): HTMLElement =>
  h(
    ".problem",
    { part: "error" },
    icon("alert"),
    h("span", { dir: "auto" }, message),
    retry && h("button.link", { onclick: retry }, retryLabel),
  );

export const speaker = (role: ChatMessage["role"], { text, agentName }: Settings): string =>
  ({ user: text.you, assistant: agentName, staff: text.staff })[role];

/** One row of the conversation. */
export class ItemView {
  readonly element = h(".row");
  #drawn: unknown[] = [];
  #shown = 0;
  #smooth = false;
  /** When it last drew, if it has text left to show. */
  #behindSince?: number;
  #message?: { label: HTMLElement; bubble: HTMLElement; below: HTMLElement; markdown: Markdown };

  isCurrent(item: Item, scene: Scene): boolean {
    return !this.#behindSince && this.#drawn[0] === item && this.#drawn[1] === scene;
  }

  /** Draws at most `budget` more characters, and returns what that cost. */
  draw(item: Item, scene: Scene, budget: number): number {
    const { text } = scene.settings;
    this.#drawn = [item, scene];
    if (item.kind === "message") return ROW_COST + this.#drawMessage(item, scene, budget);
    patch(
      this.element,
      item.kind === "tool" ? toolView(item, text, scene.actions.decide) : [h("p.note", {}, text[item.state])],
    );
    return ROW_COST;
  }

  #drawMessage(item: MessageItem, scene: Scene, budget: number): number {
    const { role, content } = item;
    if (!this.#message) {
      this.#message = {
        label: h(role === "staff" ? ".speaker" : ".unseen"),
        bubble: h(`.message.${role}`, { part: `message ${role}`, dir: "auto" }),
        below: h(".below"),
        markdown: new Markdown(),
      };
      const { label, bubble, below, markdown } = this.#message;
      if (role !== "user") bubble.append(markdown.element);
      this.element.classList.add(`from-${role}`);
      this.element.append(label, bubble, below);
    }
    const { label, bubble, below, markdown } = this.#message;
    const before = this.#shown;
    patch(label, [speaker(role, scene.settings)]);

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
      markdown.draw(content.slice(0, this.#shown), scene.settings, behind || item.state === "streaming");
      if (behind) return this.#shown - before;
    } else {
      patch(bubble, [content]);
      this.#shown = content.length;
    }
    patch(below, this.#below(item, scene));
    return Math.abs(this.#shown - before);
  }

  #below(item: MessageItem, { settings, online, actions }: Scene): Child[] {
    const { text } = settings;
    const { state, error } = item;
    if (error) return [problemView(describeProblem(error, settings), text.retry, () => actions.resend(item))];
    if (state === "unsent") return [!online && h("p.status", {}, icon("clock"), text.waiting)];
    if (state === "stopped" || state === "incomplete") return [h("p.status", {}, text[state])];
    if (!item.final || item.role !== "assistant") return [];
    const thumb = (rating: "up" | "down") =>
      iconButton(
        rating,
        text[rating],
        () => actions.rate(item, item.rating === rating ? undefined : rating),
        {
          "aria-pressed": `${item.rating === rating}`,
        },
      );
    return [h(".actions", {}, copyButton(item.content, text), thumb("up"), thumb("down"))];
  }
}
