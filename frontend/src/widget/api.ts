import type { Emitter, Handler } from "../page/events.js";
import type { Command } from "../page/outbox.js";
import { type AnyTool, clientTool, normalizeTool } from "../tools.js";
import type { WidgetOptions } from "./base/options.js";
import { MODES, type Mount } from "./mount.js";
import type { WidgetEvents } from "./widget.js";

/** `window.Masheev`. Every method may be called before the widget is ready, and none needs `this`. */
export interface MasheevApi extends Pick<Emitter<WidgetEvents>, "on" | "off"> {
  init(options?: WidgetOptions): MasheevApi;
  /** Runs `callback` now. Before widget.js has loaded, `window.Masheev` can be an array of such callbacks. */
  push(callback: (masheev: MasheevApi) => void): void;
  open(): Promise<void>;
  close(): Promise<void>;
  toggle(): Promise<void>;
  show(): Promise<void>;
  hide(): Promise<void>;
  sendMessage(content: string): Promise<void>;
  setInputValue(draft: string): Promise<void>;
  setQuestions(questions: string[]): void;
  updateContext(values: Record<string, unknown>): void;
  clientTool: typeof clientTool;
  updateTools(tools: AnyTool[]): Promise<void>;
  postMessage(frame: Command): Promise<void>;
  resetConversation(): Promise<void>;
  refreshSession(): Promise<void>;
  destroy(): void;
}

interface Registration {
  name: string;
  handler: Handler<never>;
  script: Element | null;
  /** The tag at the time, which tells one page from the next. */
  host: Element | null;
  remove(): void;
}

/** Builds `window.Masheev`. */
export function createApi(mount: Mount): MasheevApi {
  const { events } = mount;
  let registrations: Registration[] = [];
  const removeWhere = (stale: (registration: Registration) => unknown) => {
    for (const registration of registrations.filter(stale)) registration.remove();
    registrations = registrations.filter((registration) => !stale(registration));
  };
  // htmx and Turbo run a page's scripts again on each visit, so their handlers leave with the page.
  mount.onNewPage = () => removeWhere(({ script }) => script && !script.isConnected);

  const api: MasheevApi = {
    clientTool,

    init(options = {}) {
      const { mode, tools } = options;
      if (mode && !MODES.includes(mode))
        throw new Error(`Masheev.init: the mode must be one of ${MODES.join(", ")}.`);
      tools?.forEach(normalizeTool);
      mount.addOptions(options);
      return api;
    },

    on(name, handler) {
      // A module cannot be traced to its script, so its handler is known again by its source.
      removeWhere(
        (old) =>
          old.name === name &&
          (old.handler === handler || (old.host?.isConnected === false && `${old.handler}` === `${handler}`)),
      );
      const host = document.querySelector("masheev-widget");
      registrations.push({
        name,
        handler,
        host,
        script: document.currentScript,
        remove: events.on(name, handler),
      });
      const inbox = mount.readyInbox;
      if (name === "ready" && inbox) queueMicrotask(() => handler(inbox as never));
      return () => api.off(name, handler);
    },

    off(name, handler) {
      removeWhere((old) => old.name === name && old.handler === handler);
    },

    push: (callback) => callback(api),
    open: () => mount.withWidget((widget) => widget.setOpen(true)),
    close: () => mount.withWidget((widget) => widget.setOpen(false)),
    toggle: () => mount.withWidget((widget) => widget.setOpen()),
    show: () => mount.withWidget((widget) => widget.setHidden(false)),
    hide: () => mount.withWidget((widget) => widget.setHidden(true)),
    sendMessage: (content) => mount.withWidget((widget) => widget.send(content)),
    setInputValue: (draft) => mount.withWidget((widget) => widget.setDraft(draft)),
    setQuestions: (questions) => mount.addOptions({ questions }),
    updateContext: (context) => mount.addOptions({ context }),
    resetConversation: () => mount.withWidget(({ client }) => client.resetConversation()),
    refreshSession: () => mount.withWidget(({ client }) => client.refreshSession()),
    destroy: () => mount.destroy(),

    postMessage: (frame) =>
      frame.type === "message" && !frame.clientMessageId
        ? api.sendMessage(frame.content)
        : mount.withWidget(({ client }) => client.postMessage(frame)),

    updateTools(tools) {
      api.init({ tools: [...tools] });
      return mount.withWidget((widget) => widget.toolsUpdated);
    },
  };
  return api;
}
