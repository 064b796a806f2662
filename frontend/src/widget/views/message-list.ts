import { type Child, h, iconButton, linkButton, patch } from "../base/dom.js";
import type { Item } from "../state/timeline.js";
import { type DrawContext, ItemView } from "./item-view.js";

/** Only this many rows are in the page until the visitor scrolls up for more. */
const ROWS_SHOWN = 40;
/** Characters to lay out in one frame. */
const FRAME_BUDGET = 2500;
const NEAR_END_PX = 8;
const NEAR_START_PX = 300;

/** Draws the scrolling conversation. It follows the latest message until the visitor scrolls away. */
export class MessageList {
  readonly element: HTMLElement;
  // The widget announces whole answers itself; a live log would be read out word by word.
  #scroller = h(".scroller", { role: "log", "aria-live": "off", tabindex: 0, part: "messages" });
  #head = h(".head");
  #rows = h(".rows");
  #tail = h(".tail");
  #jumpToLatest = h(".jump");
  #views = new Map<string, ItemView>();
  #start = 0;
  #anchor?: HTMLElement;
  #following = true;
  #top = 0;
  #redraw: () => void;
  #resizes = new ResizeObserver(() => this.#following && this.restore());

  constructor(redraw: () => void) {
    const scroller = this.#scroller;
    this.#redraw = redraw;
    this.element = h(".log", {}, scroller, this.#jumpToLatest);
    scroller.append(h(".thread", {}, this.#head, this.#rows, this.#tail));
    for (const element of [scroller, scroller.firstChild]) this.#resizes.observe(element as Element);
    scroller.onscroll = () => {
      const { scrollTop, scrollHeight, clientHeight } = scroller;
      if (!clientHeight) return;
      this.#following =
        scrollHeight - scrollTop - clientHeight < NEAR_END_PX || (this.#following && scrollTop >= this.#top);
      this.#top = scrollTop;
      if (!this.#following && scrollTop < NEAR_START_PX) this.#showEarlier();
      redraw();
    };
  }

  /** Scrolls to the latest message, and stays with it. */
  follow(): void {
    this.#following = true;
    this.restore();
    this.#redraw();
  }

  /** Puts the scroll position back, which moving or hiding an element loses. */
  restore(): void {
    const scroller = this.#scroller;
    scroller.scrollTop = this.#following ? scroller.scrollHeight : this.#top;
    if (scroller.clientHeight) this.#top = scroller.scrollTop;
  }

  /** Draws the rows, with `greeting` before the first and `tail` after the last. */
  draw(items: Item[], context: DrawContext, greeting: Child, tail: Child[]): void {
    const { text } = context.settings;
    const anchor = this.#following ? undefined : this.#anchor;
    const anchorTop = anchor?.offsetTop ?? 0;
    if (this.#following) this.#start = Math.max(0, items.length - ROWS_SHOWN);
    const shown = items.slice(this.#start);
    const ids = new Set(shown.map((item) => item.id));
    for (const [id, view] of this.#views) {
      if (ids.has(id)) continue;
      view.element.remove();
      this.#views.delete(id);
    }

    // Newest first, as that is what the visitor sees if the frame's budget runs out.
    let budget = FRAME_BUDGET;
    let next: HTMLElement | null = null;
    for (const item of shown.reverse()) {
      const view = this.#views.get(item.id) ?? new ItemView();
      this.#views.set(item.id, view);
      if (!view.element.parentNode || view.element.nextSibling !== next)
        this.#rows.insertBefore(view.element, next);
      next = view.element;
      if (budget > 0 && !view.isCurrent(item, context)) budget -= view.draw(item, context, budget);
      if (!view.isCurrent(item, context)) this.#redraw();
    }

    const earlier = linkButton(text.earlier, () => this.#showEarlier(true));
    this.#scroller.ariaLabel = text.messages;
    patch(this.#head, [this.#start ? earlier : greeting]);
    patch(this.#tail, tail);
    patch(this.#jumpToLatest, [!this.#following && iconButton("chevron", text.latest, () => this.follow())]);
    const shift = (anchor?.offsetTop ?? 0) - anchorTop;
    if (shift && anchor?.isConnected) this.#scroller.scrollTop += shift;
  }

  #showEarlier(asked = false): void {
    const first = this.#rows.firstChild as HTMLElement | null;
    // Rows that are still empty are earlier ones on their way.
    if (!this.#start || !first || (!asked && first === this.#anchor)) return;
    this.#following = false;
    this.#anchor = first;
    this.#start = Math.max(0, this.#start - ROWS_SHOWN / 2);
    this.#redraw();
  }
}
