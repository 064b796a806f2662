import type { WidgetOptions } from "./options.js";

/** styles/index.css, minified by the build. */
declare const STYLES: string;

const HOST = {
  "chat-widget": "display:contents",
  embedded: "display:block;height:560px",
  "prompt-input": "display:block",
};

/** A constructed sheet needs neither a request nor a nonce, under any Content Security Policy. */
export function adoptStyles(shadow: ShadowRoot, mode: WidgetOptions["mode"] = "chat-widget"): void {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(`:host{${HOST[mode]}}:host([hidden]){display:none}${STYLES}`);
  shadow.adoptedStyleSheets = [sheet];
}
