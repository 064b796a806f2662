import { h, icon, patch } from "../base/dom.js";
import type { Settings, WidgetOptions } from "../base/options.js";
import { isolateTyping, isSmallScreen, trapTab } from "../base/viewport-and-keys.js";
import type { Chat } from "../state/chat.js";
import type { Composer } from "./composer.js";
import type { ConversationList } from "./conversation-list.js";
import type { DrawContext } from "./item-view.js";
import { MarkdownView } from "./markdown.js";
import { MessageList } from "./message-list.js";
import * as sections from "./panel-sections.js";
import type { WaitingView } from "./waiting.js";

export interface PanelState {
  settings: Settings;
  open: boolean;
  unread: number;
  /** How many other conversations have something new. */
  news: number;
  /** A conversation exists. */
  started: boolean;
  /** There may be one, but the visitor is not confirmed yet. */
  restoring: boolean;
  needsConsent: boolean;
  conversationList?: ConversationList;
}

export interface PanelControls extends sections.Controls {
  toggle(): void;
  /** Closes the panel for a link that is being followed. */
  makeWay(): void;
  openConversation(conversationId: string): void;
  redraw(): void;
}

/** Draws all of the widget's elements. It keeps no state of the conversation's: `draw` is given all of it. */
export class Panel {
  readonly root: HTMLElement;
  readonly messageList: MessageList;
  #panel: HTMLElement;
  #header = h(".header", { part: "header" });
  #conversationList = h(".history");
  #notices = h(".notices");
  #consent = h("");
  #footer = h(".footer", { part: "footer" });
  #openButtons = h(".opener");
  #context?: DrawContext;
  #waiting: WaitingView;
  #greeting = new MarkdownView();
  #mode: WidgetOptions["mode"];
  #chat: Chat;
  #composer: Composer;
  #controls: PanelControls;

  constructor(
    mode: WidgetOptions["mode"],
    chat: Chat,
    composer: Composer,
    waiting: WaitingView,
    controls: PanelControls,
  ) {
    this.#waiting = waiting;
    const floating = mode === "chat-widget";
    this.#mode = mode;
    this.#chat = chat;
    this.#composer = composer;
    this.#controls = controls;
    this.messageList = new MessageList(controls.redraw);
    const panel = h(
      ".panel",
      { part: "panel", role: floating ? "dialog" : "region", tabindex: -1 },
      this.#header,
      this.messageList.element,
      this.#conversationList,
      h(".bottom", {}, waiting.element, this.#notices, this.#consent, composer.element, this.#footer),
    );
    this.#panel = panel;
    this.root = h(`.root.${mode}`, { hidden: true }, panel, this.#openButtons);
    isolateTyping(composer.input);
    panel.onkeydown = (event) => {
      if (event.key === "Escape" && !event.isComposing) controls.close?.();
      if (event.key === "Tab" && floating && isSmallScreen()) trapTab(panel, event);
    };
    panel.onclick = ({ target }) => {
      // On a phone the panel would cover the page that the visitor has asked for.
      if (floating && isSmallScreen() && (target as Element).closest("a:not([target])")) controls.makeWay();
    };
  }

  get #focused(): Element | null | undefined {
    return (this.root.getRootNode() as ShadowRoot).activeElement;
  }

  /** Focuses the input, or on a touch screen the panel, so that no keyboard covers the messages. */
  focus(): void {
    const canType = this.#composer.element.offsetParent && !matchMedia("(pointer: coarse)").matches;
    (canType ? this.#composer.input : this.#panel).focus({ preventScroll: true });
  }

  /** Scrolls the page just enough to show all of the panel, with its input. */
  reveal(): void {
    this.#panel.scrollIntoView({ block: "nearest" });
  }

  draw(state: PanelState): void {
    const { settings, open, conversationList, needsConsent } = state;
    const { root } = this;
    const chat = this.#chat;
    const controls = this.#controls;
    const floating = this.#mode === "chat-widget";
    const focused = this.#focused;
    const closing = !open && root.classList.contains("open");

    root.classList.toggle("open", open);
    root.classList.toggle("bare", settings.hideHeader && !conversationList);
    root.classList.toggle("browsing", !!conversationList);
    root.dataset.position = settings.position;
    root.dataset.scheme = settings.colorScheme;
    root.style.setProperty(
      "--chosen",
      CSS.supports("color", settings.accentColor) ? settings.accentColor : "",
    );
    this.#panel.ariaLabel = settings.agentName;
    this.#panel.ariaModal = floating && open && isSmallScreen() ? "true" : null;
    this.#composer.element.hidden = (needsConsent && open) || !settings.enabled;
    this.#composer.draw(settings, chat.timeline.turnIsRunning && !chat.loading);

    patch(this.#header, sections.header(settings, chat, controls, !!conversationList, state.news));
    patch(this.#conversationList, conversationList?.view(settings, controls.openConversation) ?? []);
    patch(this.#notices, [sections.notices(settings, chat, this.#composer.tooLong)]);
    patch(this.#consent, [needsConsent && open && settings.enabled && sections.consent(settings, controls)]);
    patch(this.#footer, sections.footer(settings, chat, state.started && open));
    patch(this.#openButtons, [floating ? this.#launcher(state) : !open && this.#prompts(state)]);
    this.#waiting.draw(settings, open);
    this.#drawMessages(state);

    // The control that had the focus may be gone, and the keyboard must not be left nowhere.
    if (closing && focused)
      (this.#openButtons.querySelector<HTMLElement>(".launcher") ?? this.#composer.input).focus();
    else if (open && focused && (!focused.isConnected || !focused.checkVisibility?.())) this.focus();
  }

  #drawMessages({ settings, open, restoring, needsConsent }: PanelState): void {
    const chat = this.#chat;
    if (this.#context?.settings !== settings || this.#context.online !== chat.online) {
      this.#context = { settings, online: chat.online, actions: chat.actions };
      this.#greeting.draw(settings.greeting, settings, false);
    }
    const loading = restoring || chat.loading;
    // A closed panel draws nothing new, but never keeps what is no longer this visitor's.
    if (!open && !loading && chat.timeline.seq) return;
    const greeting = h(".message.greeting", { part: "greeting" }, this.#greeting.element.cloneNode(true));
    const tail =
      settings.enabled && !loading && !needsConsent
        ? sections.afterMessages(settings, chat, this.#controls)
        : [];
    const items = chat.timeline.items.filter((item) => !loading || item.state === "unsent");
    this.messageList.draw(items, this.#context, !loading && settings.enabled && greeting, tail);
  }

  #launcher({ settings: { text }, open, unread }: PanelState): HTMLElement {
    const label = open ? text.close : text.open;
    return h(
      "button.launcher",
      {
        part: "launcher",
        "aria-label": sections.withUnread(label, unread, text),
        "aria-expanded": `${open}`,
        onclick: this.#controls.toggle,
      },
      icon("chat"),
      icon("chevron"),
      unread > 0 && sections.badge(unread),
    );
  }

  /** Builds the buttons under the closed `prompt-input`: its questions, or one that reopens the chat. */
  #prompts({ settings, started, restoring, unread }: PanelState) {
    if (!started && !unread)
      return (
        !restoring &&
        settings.enabled &&
        sections.suggestionButtons(sections.questions(settings), this.#controls)
      );
    const badge = unread > 0 && sections.badge(unread);
    return h(
      ".chips",
      {},
      h("button.chip", { onclick: this.#controls.toggle }, icon("chat"), settings.text.open, badge),
    );
  }
}
