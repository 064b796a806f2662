import { PageClient, type PageOptions } from "./page/client.js";
import { Emitter, type PageEvents } from "./page/events.js";

export { MasheevError } from "./http.js";
export type { PageEvents, Unsent, Visitor } from "./page/events.js";
export { MasheevClient } from "./program/client.js";
export type * from "./program/options.js";
export type * from "./protocol.js";
export type {
  AnyTool,
  Card,
  CardAction,
  ClientToolDefinition,
  ClientToolResult,
  FunctionTool,
  QuickReply,
  ToolContext,
} from "./tools.js";
export { clientTool } from "./tools.js";
export { PageClient, type PageOptions };

/** The methods that `init` returns, with or without a widget. */
export type Sdk = Pick<
  PageClient,
  | "on"
  | "off"
  | "sendMessage"
  | "postMessage"
  | "updateTools"
  | "resetConversation"
  | "refreshSession"
  | "destroy"
>;

const everyClient = /* @__PURE__ */ new Emitter<PageEvents>();

/** Finds the widget's API, if this page has the template tag. */
function widget() {
  const { Masheev } = globalThis as { Masheev?: Sdk & { init?(options?: PageOptions): Sdk } };
  return Masheev?.init && document.querySelector("masheev-widget") ? Masheev : undefined;
}

/** Starts a client. On a page that has the template tag, it configures that widget instead. */
export const init = (options?: PageOptions): Sdk =>
  widget()?.init?.(options) ?? new PageClient(options, everyClient);

/** Listens to whatever `init` has started or will start. */
export const on: Sdk["on"] = (name, handler) => (widget() ?? everyClient).on(name, handler);

/** Removes a handler that `on` added. */
export const off: Sdk["off"] = (name, handler) => (widget() ?? everyClient).off(name, handler);
