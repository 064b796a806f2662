import { PageClient } from "../page/client.js";
import type { Emitter, PageEvents } from "../page/events.js";
import type { Appearance } from "../protocol.js";
import { resolveSettings, type Settings, type WidgetOptions } from "./base/options.js";
import { whyNotStarted } from "./base/start-failure.js";
import { followViewport } from "./base/viewport-and-keys.js";
import { Chat } from "./state/chat.js";
import { adoptStyles } from "./styles.js";
import { announcer } from "./views/announcer.js";
import { Composer } from "./views/composer.js";
import { ConversationList } from "./views/conversation-list.js";
import { Panel } from "./views/panel.js";

export interface WidgetEvents extends PageEvents {
  open: undefined;
  close: undefined;
  unreadCount: number;
}

const SESSION_OPTIONS = ["instructions", "signedInstructions", "language", "getAuthToken"] as const;

/** Connects one inbox's client to its panel. It outlives a host element that htmx or Turbo replaces. */
export class Widget {
  readonly client: PageClient;
  /** Set once the inbox's appearance has arrived. */
  inbox?: Appearance;
  /** Settles when the latest change of tools has been accepted or refused. */
  toolsUpdated: Promise<void> = Promise.resolve();
  #options: WidgetOptions;
  #settings!: Settings;
  #open: boolean;
  #hidden = false;
  #unread = 0;
  #restoring: boolean;
  #connecting = false;
  /** A session has said who the visitor is. */
  #visitorConfirmed = false;
  #conversationList?: ConversationList;
  #waitingForConsent: (() => void)[] = [];
  #frame = 0;
  #lifetime = new AbortController();
  #events: Emitter<WidgetEvents>;
  #chat: Chat;
  #composer: Composer;
  #panel: Panel;

  constructor(options: WidgetOptions, events: Emitter<WidgetEvents>) {
    const { mode } = options;
    const client = new PageClient(options, events as Emitter<PageEvents>);
    this.client = client;
    this.#options = options;
    this.#events = events;
    this.#open = mode === "embedded" || client.tabStore.read().open === mode;
    this.#restoring = !!client.browserStore.read().conversationId;
    this.#chat = new Chat(client, this.#changed);
    this.#composer = new Composer({
      onInput: (draft) => this.#saveDraft(draft),
      onSubmit: (content) => void this.send(content),
      onStop: () => this.#chat.command({ type: "stop" }),
    });
    this.#panel = new Panel(mode, this.#chat, this.#composer, {
      send: (content) => void this.send(content),
      close: mode === "embedded" ? undefined : () => this.setOpen(false),
      toggle: () => this.setOpen(),
      toggleConversationList: () => this.#showConversationList(!this.#conversationList),
      newConversation: () => this.#openConversation(),
      openConversation: (id) => this.#openConversation(id),
      giveConsent: () => this.#giveConsent(),
      redraw: this.#redraw,
    });
    this.#panel.root.append(announcer(client, () => this.#settings));
    this.#listen();
  }

  /** Moves the widget into a host element. */
  attach(host: Element): void {
    const shadow = host.shadowRoot ?? host.attachShadow({ mode: "open" });
    adoptStyles(shadow, this.#options.mode);
    if (this.#panel.root.parentNode !== shadow) shadow.replaceChildren(this.#panel.root);
    this.#panel.messageList.restore();
  }

  /** Applies new options. A new page gets a new session, since the visitor may have signed in on the way. */
  configure(options: WidgetOptions, newPage = false): void {
    const before = this.#options;
    this.#options = options;
    if (options.tools !== before.tools) this.toolsUpdated = this.client.updateTools(options.tools ?? []);
    if (newPage || SESSION_OPTIONS.some((name) => options[name] !== before[name])) {
      this.client.refreshSession(Object.fromEntries(SESSION_OPTIONS.map((name) => [name, options[name]])));
    }
    if (!this.inbox) return;
    if (newPage) this.#chat.problem = undefined;
    this.#settings = resolveSettings(this.inbox, options);
    this.#draw();
    if (newPage) this.#events.emit("ready", this.inbox);
  }

  setOpen(open = !this.#open, focus = true): void {
    const { mode } = this.#options;
    if (open) this.setHidden(false);
    if (open === this.#open || mode === "embedded") return;
    this.#open = open;
    this.#conversationList = undefined;
    this.client.tabStore.write({ open: open ? mode : undefined });
    this.#changed();
    this.#draw();
    if (open && focus) this.#panel.focus();
    this.#events.emit(open ? "open" : "close", undefined);
  }

  setHidden(hidden: boolean): void {
    this.#hidden = hidden;
    this.#changed();
  }

  setDraft(draft: string): void {
    this.#composer.set(draft);
  }

  send(content: string): Promise<void> {
    this.setOpen(true, this.#options.mode === "chat-widget");
    this.#showConversationList(false);
    this.#panel.messageList.follow();
    const sent = this.client.ready.then(async () => {
      // Stored consent may be that of the browser's last user.
      if (this.#settings.requireConsent && !this.#needsConsent && !this.#visitorConfirmed) {
        await this.client.connect().catch(() => {});
      }
      if (this.#needsConsent) await new Promise<void>((resolve) => this.#waitingForConsent.push(resolve));
      return this.client.sendMessage(content);
    });
    // The client reports the failure, and the message shows it.
    sent.catch(() => {});
    return sent;
  }

  destroy(): void {
    this.#lifetime.abort();
    this.client.destroy();
    this.#panel.root.remove();
  }

  get #needsConsent(): boolean {
    return this.#settings.requireConsent && !this.client.browserStore.read().consent;
  }

  #listen(): void {
    const { client } = this;
    const { signal } = this.#lifetime;
    client.on("ready", (inbox) => {
      if (!inbox.enabled) console.warn(`Masheev: the inbox "${inbox.id}" is switched off in the admin.`);
      this.inbox = inbox;
      this.configure(this.#options);
    });
    client.on("visitor", ({ changed }) => {
      const { input } = this.#composer;
      const first = !this.#visitorConfirmed;
      this.#visitorConfirmed = true;
      this.#restoring = false;
      this.#chat.problem = undefined;
      if (first) this.#chat.online = true;
      if (changed) this.#conversationList = undefined;
      this.setDraft(changed ? "" : input.value || (first && client.tabStore.read().draft) || "");
    });
    client.on("error", (error) => {
      // With no inbox there is no panel to show it in, whatever the page's handlers do.
      if (!this.inbox) console.error(whyNotStarted(error, this.#options));
      else if (!this.#events.hasHandler("error")) console.error(error);
      if (error.code === "network" && this.inbox && !this.#visitorConfirmed) {
        this.#chat.online = false;
        this.#redraw();
        return;
      }
      // Tools that are refused are the developer's business, but a refused session is the visitor's.
      const isDenied = ["inbox_off", "sign_in_required"].includes(error.code);
      if (!this.inbox || !(isDenied || (error.status && !this.#visitorConfirmed))) return;
      this.#restoring = false;
      if (!this.#chat.timeline.items.some((item) => "error" in item && item.error))
        this.#chat.problem = error;
      this.#changed();
    });
    client.on("reset", () => this.#panel.messageList.follow());
    followViewport(this.#panel.root, signal);
    document.addEventListener("visibilitychange", this.#changed, { signal });
    for (const name of ["storage", "resize"]) addEventListener(name, this.#changed, { signal });
  }

  /** Stores the draft. That needs a known visitor, so typing is what first opens a session. */
  #saveDraft(draft: string): void {
    if (this.#visitorConfirmed) this.client.tabStore.write({ draft });
    else if (draft && !this.#connecting && this.inbox && !this.#needsConsent) {
      this.#connecting = true;
      void this.client.connect();
    }
    this.#redraw();
  }

  #giveConsent(): void {
    this.client.browserStore.write({ consent: true });
    for (const release of this.#waitingForConsent.splice(0)) release();
    this.#redraw();
  }

  #showConversationList(shown: boolean): void {
    this.#conversationList = shown ? new ConversationList(this.client, this.#redraw) : undefined;
    this.#redraw();
  }

  #openConversation(id?: string): void {
    this.#showConversationList(false);
    this.#restoring = false;
    if (!id) this.client.resetConversation();
    else if (id !== this.client.conversationId) this.client.openConversation(id);
    this.#draw();
    this.#panel.messageList.restore();
    this.#panel.focus();
  }

  #changed = (): void => {
    this.#redraw();
    if (this.#chat.loading) return;
    const { browserStore, conversationId } = this.client;
    const { incoming } = this.#chat.timeline;
    const stored = browserStore.read().read;
    const read = (stored?.[0] === conversationId && stored?.[1]) || 0;
    let unread = incoming.filter((seq) => seq > read).length;
    if (unread && conversationId && this.#open && !this.#hidden && !document.hidden) {
      browserStore.write({ read: [conversationId, this.#chat.timeline.seq] });
      unread = 0;
    }
    if (unread === this.#unread) return;
    this.#unread = unread;
    this.#events.emit("unreadCount", unread);
  };

  #redraw = (): void => {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      this.#draw();
    });
  };

  #draw(): void {
    if (!this.inbox || this.#lifetime.signal.aborted) return;
    const { root } = this.#panel;
    const { mode, dir = "", language } = this.#options;
    root.hidden = this.#hidden || (!this.inbox.enabled && mode !== "embedded");
    root.dir = dir;
    if (language) root.lang = language;
    this.#panel.draw({
      settings: this.#settings,
      open: this.#open,
      unread: this.#unread,
      started: !!this.client.conversationId,
      restoring: this.#restoring,
      needsConsent: this.#needsConsent,
      conversationList: this.#conversationList,
    });
  }
}
