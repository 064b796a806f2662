import { PageClient } from "../page/client.js";
import type { Emitter, PageEvents } from "../page/events.js";
import type { Appearance } from "../protocol.js";
import { announcer } from "./announcer.js";
import { Chat } from "./chat.js";
import { Composer } from "./composer.js";
import { History } from "./history.js";
import { type Settings, settle, type WidgetOptions } from "./options.js";
import { Panel } from "./panel.js";
import { adoptStyles } from "./styles.js";
import { followViewport } from "./surroundings.js";

export interface WidgetEvents extends PageEvents {
  open: undefined;
  close: undefined;
  unreadCount: number;
}

const SESSION_OPTIONS = ["instructions", "signedInstructions", "language", "getAuthToken"] as const;

/** One inbox's widget. It outlives its host element, which htmx or Turbo may replace. */
export class Widget {
  readonly client: PageClient;
  /** Set once the inbox's appearance has arrived. */
  inbox?: Appearance;
  /** The latest change of tools. */
  toolsTaken: Promise<void> = Promise.resolve();
  #options: WidgetOptions;
  #settings!: Settings;
  #open: boolean;
  #hidden = false;
  #unread = 0;
  #restoring: boolean;
  #connecting = false;
  /** A session has said who the visitor is. */
  #confirmed = false;
  #history?: History;
  #heldForConsent: (() => void)[] = [];
  #frame = 0;
  #alive = new AbortController();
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
      typed: (draft) => this.#keepDraft(draft),
      submit: (content) => void this.send(content),
      stop: () => this.#chat.command({ type: "stop" }),
    });
    this.#panel = new Panel(mode, this.#chat, this.#composer, {
      send: (content) => void this.send(content),
      close: mode === "embedded" ? undefined : () => this.setOpen(false),
      toggle: () => this.setOpen(),
      toggleHistory: () => this.#browse(!this.#history),
      startAfresh: () => this.#choose(),
      choose: (id) => this.#choose(id),
      agree: () => this.#agree(),
      redraw: this.#redraw,
    });
    this.#panel.root.append(announcer(client, () => this.#settings));
    this.#listen();
  }

  attach(host: Element): void {
    const shadow = host.shadowRoot ?? host.attachShadow({ mode: "open" });
    adoptStyles(shadow, this.#options.mode);
    if (this.#panel.root.parentNode !== shadow) shadow.replaceChildren(this.#panel.root);
    this.#panel.log.restore();
  }

  /** A new page gets a new session, as it would by loading: the visitor may have signed in on the way. */
  configure(options: WidgetOptions, newPage = false): void {
    const before = this.#options;
    this.#options = options;
    if (options.tools !== before.tools) this.toolsTaken = this.client.updateTools(options.tools ?? []);
    if (newPage || SESSION_OPTIONS.some((name) => options[name] !== before[name])) {
      this.client.refreshSession(Object.fromEntries(SESSION_OPTIONS.map((name) => [name, options[name]])));
    }
    if (!this.inbox) return;
    if (newPage) this.#chat.problem = undefined;
    this.#settings = settle(this.inbox, options);
    this.#draw();
    if (newPage) this.#events.emit("ready", this.inbox);
  }

  setOpen(open = !this.#open, focus = true): void {
    const { mode } = this.#options;
    if (open) this.setHidden(false);
    if (open === this.#open || mode === "embedded") return;
    this.#open = open;
    this.#history = undefined;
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
    this.#browse(false);
    this.#panel.log.follow();
    const sent = this.client.ready.then(async () => {
      // Stored consent may be that of the browser's last user.
      if (this.#settings.requireConsent && !this.#needsConsent && !this.#confirmed) {
        await this.client.connect().catch(() => {});
      }
      if (this.#needsConsent) await new Promise<void>((resolve) => this.#heldForConsent.push(resolve));
      return this.client.sendMessage(content);
    });
    // The client reports the failure, and the message shows it.
    sent.catch(() => {});
    return sent;
  }

  destroy(): void {
    this.#alive.abort();
    this.client.destroy();
    this.#panel.root.remove();
  }

  get #needsConsent(): boolean {
    return this.#settings.requireConsent && !this.client.browserStore.read().consent;
  }

  #listen(): void {
    const { client } = this;
    const { signal } = this.#alive;
    client.on("ready", (inbox) => {
      this.inbox = inbox;
      this.configure(this.#options);
    });
    client.on("visitor", ({ changed }) => {
      const { input } = this.#composer;
      const first = !this.#confirmed;
      this.#confirmed = true;
      this.#restoring = false;
      this.#chat.problem = undefined;
      if (first) this.#chat.online = true;
      if (changed) this.#history = undefined;
      this.setDraft(changed ? "" : input.value || (first && client.tabStore.read().draft) || "");
    });
    client.on("error", (error) => {
      if (!this.#events.hasHandler("error")) console.error(error);
      if (error.code === "network" && this.inbox && !this.#confirmed) {
        this.#chat.online = false;
        this.#redraw();
        return;
      }
      // Tools that are refused are the developer's business, but a refused session is the visitor's.
      const shutOut = ["inbox_off", "sign_in_required"].includes(error.code);
      if (!this.inbox || !(shutOut || (error.status && !this.#confirmed))) return;
      this.#restoring = false;
      if (!this.#chat.timeline.items.some((item) => "error" in item && item.error))
        this.#chat.problem = error;
      this.#changed();
    });
    client.on("reset", () => this.#panel.log.follow());
    followViewport(this.#panel.root, signal);
    document.addEventListener("visibilitychange", this.#changed, { signal });
    for (const name of ["storage", "resize"]) addEventListener(name, this.#changed, { signal });
  }

  /** A draft is stored only under a known visitor, so typing is what first opens a session. */
  #keepDraft(draft: string): void {
    if (this.#confirmed) this.client.tabStore.write({ draft });
    else if (draft && !this.#connecting && this.inbox && !this.#needsConsent) {
      this.#connecting = true;
      void this.client.connect();
    }
    this.#redraw();
  }

  #agree(): void {
    this.client.browserStore.write({ consent: true });
    for (const release of this.#heldForConsent.splice(0)) release();
    this.#redraw();
  }

  #browse(browsing: boolean): void {
    this.#history = browsing ? new History(this.client, this.#redraw) : undefined;
    this.#redraw();
  }

  #choose(id?: string): void {
    this.#browse(false);
    this.#restoring = false;
    if (!id) this.client.resetConversation();
    else if (id !== this.client.conversationId) this.client.openConversation(id);
    this.#draw();
    this.#panel.log.restore();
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
    if (!this.inbox || this.#alive.signal.aborted) return;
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
      history: this.#history,
    });
  }
}
