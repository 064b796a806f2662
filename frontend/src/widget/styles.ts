import type { WidgetOptions } from "./base/options.js";

/** styles/index.css, minified by the build. */
declare const STYLES: string;

const HOST = {
  "chat-widget": "display:contents",
  embedded: "display:block;height:560px",
  "prompt-input": "display:block",
};

/** Styles a shadow root with a constructed sheet, which needs no request and no nonce under any policy. */
export function adoptStyles(shadow: ShadowRoot, mode: WidgetOptions["mode"] = "chat-widget"): void {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(`:host{${HOST[mode]}}:host([hidden]){display:none}${STYLES}`);
  shadow.adoptedStyleSheets = [sheet];
}
