import { Emitter } from "../page/events.js";
import { mergeOptions, type WidgetOptions } from "./base/options.js";
import { Widget, type WidgetEvents } from "./widget.js";

export const TAG = "masheev-widget";
export const MODES = ["chat-widget", "embedded", "prompt-input"];

/** Keeps one widget in step with the page's tag and with what its scripts have asked for. */
export class Mount {
  readonly events = new Emitter<WidgetEvents>();
  widget?: Widget;
  /** Run when htmx or Turbo has replaced the page. */
  onNewPage?: () => void;
  /** Options last as long as the script that gave them, or else the tag, is in the document. */
  #scriptOptions = new Map<Node, WidgetOptions>();
  #waiting: ((widget: Widget) => void)[] = [];
  #host?: HTMLElement;
  #tagConfig?: string;
  #ownHost?: HTMLElement;
  #identity?: string;
  #sawTag = false;
  #destroyed = false;
  #parsed = document.readyState === "complete";
  #timer?: number;

  constructor() {
    // Deferred scripts and modules get their say before the first session opens.
    for (const name of ["DOMContentLoaded", "load"]) {
      addEventListener(name, () => {
        this.#parsed = true;
        this.schedule();
      });
    }
  }

  /** The inbox, if `ready` has fired for this page. */
  get readyInbox() {
    return this.#host?.isConnected ? this.widget?.inbox : undefined;
  }

  /** Adds a script's options, which apply at the next sync. */
  addOptions(options: WidgetOptions): void {
    const owner = document.currentScript ?? document.querySelector(`${TAG}[data-config]`) ?? document;
    const merged = mergeOptions([this.#scriptOptions.get(owner) ?? {}, options]);
    this.#scriptOptions.delete(owner);
    this.#scriptOptions.set(owner, merged);
    this.#destroyed = false;
    this.schedule();
  }

  /** Runs `action` now, or as soon as the widget exists and has every option given so far. */
  withWidget<T>(action: (widget: Widget) => T | Promise<T>): Promise<T> {
    const result = new Promise<T>((resolve) => {
      const run = (widget: Widget) => resolve(action(widget));
      if (this.widget && !this.#timer) run(this.widget);
      else this.#waiting.push(run);
    });
    // Failures are reported through the `error` event, so callers need not await.
    result.catch(() => {});
    return result;
  }

  /** Takes note that a `masheev-widget` element has come or changed. */
  hostChanged(element: HTMLElement): void {
    // Moving in at once saves a frame without the widget.
    const takesOver = element.isConnected && (element === this.#host || !this.#host?.isConnected);
    if (takesOver && element.dataset.config === this.#tagConfig) this.widget?.attach(element);
    this.schedule();
  }

  /** Syncs the widget with the page soon, once the page is parsed. */
  schedule(): void {
    if (this.#parsed) this.#timer ||= setTimeout(() => this.#sync());
  }

  destroy(): void {
    this.#destroyed = true;
    this.#scriptOptions.clear();
    this.#waiting = [];
    this.#ownHost?.remove();
    this.#unmount();
  }

  #unmount(): void {
    this.widget?.destroy();
    this.widget = undefined;
  }

  /** Creates, moves, reconfigures or removes the widget, to match the tags and options. */
  #sync(): void {
    this.#timer = undefined;
    const tags = [...document.querySelectorAll<HTMLElement>(`${TAG}[data-config]`)];
    const configOf = (element?: HTMLElement): WidgetOptions => JSON.parse(element?.dataset.config ?? "{}");
    // A page that embeds the chat wins over the launcher in its base template.
    const tag = tags.find((element) => MODES.indexOf(configOf(element).mode ?? "") > 0) ?? tags[0];
    this.#sawTag ||= !!tag;
    const newPage = !!this.#host && (!this.#host.isConnected || tag?.dataset.config !== this.#tagConfig);
    if (newPage) {
      for (const owner of this.#scriptOptions.keys())
        if (!owner.isConnected) this.#scriptOptions.delete(owner);
      this.#destroyed = false;
      this.onNewPage?.();
    }
    if (this.#destroyed) return;

    const options = mergeOptions([{ mode: "chat-widget" }, configOf(tag), ...this.#scriptOptions.values()]);
    const host = tag ?? (!this.#sawTag && this.#scriptOptions.size ? this.#placeOwnHost(options) : undefined);
    const identity = [options.inboxId, options.url, options.mode].join();
    if (!host || identity !== this.#identity) this.#unmount();
    if (!host) return;
    this.#host = host;
    this.#tagConfig = host.dataset.config;
    this.#identity = identity;

    const existing = this.widget;
    const widget = existing ?? new Widget(options, this.events);
    this.widget = widget;
    widget.attach(host);
    existing?.configure(options, newPage);
    for (const action of this.#waiting.splice(0)) action(widget);
  }

  #placeOwnHost({ target = document.body }: WidgetOptions): HTMLElement {
    const parent = typeof target === "string" ? document.querySelector(target) : target;
    if (!parent) throw new Error(`Masheev.init: nothing matches the target "${target}".`);
    this.#ownHost ??= document.createElement(TAG);
    if (this.#ownHost.parentNode !== parent) parent.append(this.#ownHost);
    return this.#ownHost;
  }
}
