import type { Chat } from "./chat.js";
import type { Composer } from "./composer.js";
import { h, icon, patch } from "./dom.js";
import type { History } from "./history.js";
import type { Scene } from "./item-view.js";
import { Log } from "./log.js";
import { Markdown } from "./markdown.js";
import type { Settings, WidgetOptions } from "./options.js";
import * as parts from "./parts.js";
import { isSmallScreen, keepTyping, trapTab } from "./surroundings.js";

export interface PanelState {
  settings: Settings;
  open: boolean;
  unread: number;
  /** A conversation exists. */
  started: boolean;
  /** There may be one, but the visitor is not confirmed yet. */
  restoring: boolean;
  needsConsent: boolean;
  history?: History;
}

export interface PanelControls extends parts.Controls {
  toggle(): void;
  choose(conversationId: string): void;
  redraw(): void;
}

/** The widget's elements. It keeps no state of the conversation's: `draw` is given all of it. */
export class Panel {
  readonly root: HTMLElement;
  readonly log: Log;
  #panel: HTMLElement;
  #header = h(".header", { part: "header" });
  #history = h(".history");
  #notices = h(".notices");
  #consent = h("");
  #footer = h(".footer", { part: "footer" });
  #opener = h(".opener");
  #scene?: Scene;
  #greeting = new Markdown();
  #mode: WidgetOptions["mode"];
  #chat: Chat;
  #composer: Composer;
  #controls: PanelControls;

  constructor(mode: WidgetOptions["mode"], chat: Chat, composer: Composer, controls: PanelControls) {
    const floating = mode === "chat-widget";
    this.#mode = mode;
    this.#chat = chat;
    this.#composer = composer;
    this.#controls = controls;
    this.log = new Log(controls.redraw);
    const panel = h(
      ".panel",
      { part: "panel", role: floating ? "dialog" : "region", tabindex: -1 },
      this.#header,
      this.log.element,
      this.#history,
      h(".bottom", {}, this.#notices, this.#consent, composer.element, this.#footer),
    );
    this.#panel = panel;
    this.root = h(`.root.${mode}`, { hidden: true }, panel, this.#opener);
    keepTyping(composer.input);
    panel.onkeydown = (event) => {
      if (event.key === "Escape" && !event.isComposing) controls.close?.();
      if (event.key === "Tab" && floating && isSmallScreen()) trapTab(panel, event);
    };
    panel.onclick = ({ target }) => {
      // On a phone the panel would cover the page that the visitor has asked for.
      if (floating && isSmallScreen() && (target as Element).closest("a:not([target])")) controls.close?.();
    };
  }

  get #focused(): Element | null | undefined {
    return (this.root.getRootNode() as ShadowRoot).activeElement;
  }

  /** On a touch screen, focusing the input would raise the keyboard over what the visitor came to read. */
  focus(): void {
    const typing = !this.#composer.element.hidden && !matchMedia("(pointer: coarse)").matches;
    (typing ? this.#composer.input : this.#panel).focus({ preventScroll: true });
  }

  draw(state: PanelState): void {
    const { settings, open, history, needsConsent } = state;
    const { root } = this;
    const chat = this.#chat;
    const controls = this.#controls;
    const floating = this.#mode === "chat-widget";
    const focused = this.#focused;
    const closing = !open && root.classList.contains("open");

    root.classList.toggle("open", open);
    root.classList.toggle("bare", settings.hideHeader && !history);
    root.classList.toggle("browsing", !!history);
    root.dataset.position = settings.position;
    root.dataset.scheme = settings.colorScheme;
    root.style.setProperty(
      "--chosen",
      CSS.supports("color", settings.accentColor) ? settings.accentColor : "",
    );
    this.#panel.ariaLabel = settings.agentName;
    this.#panel.ariaModal = floating && open && isSmallScreen() ? "true" : null;
    this.#composer.element.hidden = (needsConsent && open) || !settings.enabled;
    this.#composer.draw(settings, chat.timeline.working && !chat.loading);

    patch(this.#header, parts.header(settings, chat, controls, !!history));
    patch(this.#history, history?.view(settings, controls.choose) ?? []);
    patch(this.#notices, parts.notices(settings, chat, this.#composer.tooLong));
    patch(this.#consent, [needsConsent && open && settings.enabled && parts.consent(settings, controls)]);
    patch(this.#footer, parts.footer(settings, chat, state.started && open));
    patch(this.#opener, [floating ? this.#launcher(state) : !open && this.#prompts(state)]);
    this.#drawLog(state);

    // The control that had the focus may be gone, and the keyboard must not be left nowhere.
    if (closing && focused)
      (this.#opener.querySelector<HTMLElement>(".launcher") ?? this.#composer.input).focus();
    else if (open && focused && (!focused.isConnected || !focused.checkVisibility?.())) this.focus();
  }

  #drawLog({ settings, open, restoring, needsConsent }: PanelState): void {
    const chat = this.#chat;
    if (this.#scene?.settings !== settings || this.#scene.online !== chat.online) {
      this.#scene = { settings, online: chat.online, actions: chat.actions };
      this.#greeting.draw(settings.greeting, settings, false);
    }
    const loading = restoring || chat.loading;
    // A closed panel draws nothing new, but never keeps what is no longer this visitor's.
    if (!open && !loading && chat.timeline.seq) return;
    const greeting = h(".message.greeting", { part: "greeting" }, this.#greeting.element.cloneNode(true));
    const tail =
      settings.enabled && !loading && !needsConsent ? parts.tail(settings, chat, this.#controls) : [];
    const items = chat.timeline.items.filter((item) => !loading || item.state === "unsent");
    this.log.draw(items, this.#scene, !loading && settings.enabled && greeting, tail);
  }

  #launcher({ settings: { text }, open, unread }: PanelState): HTMLElement {
    const label = open ? text.close : text.open;
    return h(
      "button.launcher",
      {
        part: "launcher",
        "aria-label": unread ? `${label}. ${text.unread.replace("{count}", `${unread}`)}` : label,
        "aria-expanded": `${open}`,
        onclick: this.#controls.toggle,
      },
      icon("chat"),
      icon("chevron"),
      unread > 0 && h("span.badge", { part: "badge" }, unread > 9 ? "9+" : `${unread}`),
    );
  }

  /** Under the closed `prompt-input`: its questions, or the way back into its conversation. */
  #prompts({ settings, started, restoring, unread }: PanelState) {
    if (!started)
      return !restoring && settings.enabled && parts.chips(parts.questions(settings), this.#controls);
    const badge = unread > 0 && h("span.badge", { part: "badge" }, `${unread}`);
    return h(
      ".chips",
      {},
      h("button.chip", { onclick: this.#controls.toggle }, icon("chat"), settings.text.open, badge),
    );
  }
}
