import type { AttachmentsScript, DraftFiles } from "../attachments/host.js";
import { MasheevError } from "../http.js";
import { PageClient } from "../page/client.js";
import type { Emitter, PageEvents, Visitor } from "../page/events.js";
import type { PageHost } from "../page/host.js";
import { whileInView } from "../page/while-in-view.js";
import type { Appearance } from "../protocol.js";
import { atPanelEntry, type Leaving } from "./base/back-button.js";
import { resolveSettings, type Settings, type WidgetOptions } from "./base/options.js";
import { type Overlay, overlay } from "./base/overlay.js";
import { pageHost } from "./base/page-tools.js";
import { loadScript } from "./base/scripts.js";
import { whyNotStarted } from "./base/start-failure.js";
import { followViewport, isSmallScreen } from "./base/viewport-and-keys.js";
import { Chat } from "./state/chat.js";
import { Consent } from "./state/consent.js";
import { recoverFromExpiry } from "./state/expiry.js";
import { Unread } from "./state/unread.js";
import { adoptStyles } from "./styles.js";
import { announcer } from "./views/announcer.js";
import { Composer } from "./views/composer.js";
import { ConversationList } from "./views/conversation-list.js";
import { inputActions, restoreDraft, returnToInput } from "./views/draft.js";
import { Panel } from "./views/panel.js";
import { WaitingView } from "./views/waiting.js";

export interface WidgetEvents extends PageEvents {
  open: undefined;
  close: undefined;
  unreadCount: number;
}

const NEWS_MS = 10_000;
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
  #unreadCount = 0;
  #news = 0;
  #restoring: boolean;
  #connecting = false;
  /** The server has said who the visitor is, or that they must sign in. */
  #visitorConfirmed = false;
  #conversationList?: ConversationList;
  #frame = 0;
  #lifetime = new AbortController();
  #events: Emitter<WidgetEvents>;
  #chat: Chat;
  #composer: Composer;
  #panel: Panel;
  #unread: Unread;
  #consent: Consent;
  #waiting: WaitingView;
  #host: PageHost;
  #overlay?: Overlay;
  #files?: Promise<DraftFiles | undefined>;

  constructor(options: WidgetOptions, events: Emitter<WidgetEvents>) {
    const { mode } = options;
    const access = {
      settings: () => this.#settings,
      makeWay: () => this.setOpen(false, false),
      browserStore: () => client.browserStore,
    };
    const host = pageHost(access, () => client.updateTools());
    const client: PageClient = new PageClient(options, events as Emitter<PageEvents>, host);
    this.client = client;
    this.#host = host;
    this.#options = options;
    this.#events = events;
    this.#open = mode === "embedded" || client.tabStore.read().open === mode;
    this.#restoring = !!client.storedConversationId;
    this.#unread = new Unread(client);
    this.#consent = new Consent(client.browserStore, () => this.#settings.requireConsent);
    this.#chat = new Chat(client, {
      changed: this.#changed,
      send: (content) => void this.send(content),
      ...inputActions(() => this.#composer),
      page: host.page,
      withConsent: (send) => {
        if (this.#consent.needed) void this.#consent.ask().then((agreed) => agreed && send(true));
        else send(this.#consent.given);
      },
      requireConsent: () => {
        if (this.inbox) this.inbox.requireConsent = this.#settings.requireConsent = true;
      },
      withFiles: (action) => void this.#loadFiles().then((files) => files && action(files)),
    });
    this.#composer = new Composer({
      onInput: (draft) => this.#saveDraft(draft),
      onSubmit: (content, attachments) => {
        const { editing } = this.#chat;
        if (!editing) return void this.send(content, true, attachments);
        // It stays in the input until the server has it.
        this.setDraft(content);
        this.#chat.regenerate(editing, content);
      },
      onStop: () => this.#chat.command({ type: "stop" }),
    });
    this.#waiting = new WaitingView(client, this.#chat, this.#redraw);
    this.#panel = new Panel(mode, this.#chat, this.#composer, this.#waiting, {
      send: (content) => void this.send(content),
      close: mode === "embedded" ? undefined : () => this.setOpen(false, false, "goBack"),
      makeWay: () => this.setOpen(false, false, "keep"),
      toggle: () => this.setOpen(),
      toggleConversationList: () => this.#showConversationList(!this.#conversationList),
      newConversation: () => this.#openConversation(),
      openConversation: (id) => this.#openConversation(id),
      giveConsent: () => {
        this.#consent.give();
        this.#redraw();
      },
      redraw: this.#redraw,
    });
    this.#panel.root.append(announcer(client, () => this.#settings));
    if (mode === "chat-widget") {
      this.#open ||= atPanelEntry() && isSmallScreen();
      const onBack = (atEntry: boolean) => this.setOpen(atEntry && !this.#open, true, "keep");
      this.#overlay = overlay(this.#panel.root, onBack, this.#lifetime.signal);
    }
    this.#listen();
  }

  /** Moves the widget into a host element. */
  attach(host: Element): void {
    const shadow = host.shadowRoot ?? host.attachShadow({ mode: "open" });
    adoptStyles(shadow, this.#options.mode);
    if (this.#panel.root.parentNode !== shadow) shadow.replaceChildren(this.#panel.root);
    this.#overlay?.checkPlacement();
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
    if (newPage) {
      this.#chat.problem = undefined;
      this.#overlay?.backButton.pageChanged();
    }
    this.#settings = resolveSettings(this.inbox, options);
    this.#draw();
    this.#enterHistory();
    if (newPage) this.#events.emit("ready", this.inbox);
  }

  setOpen(open = !this.#open, focus = true, leaving: Leaving = "forget"): void {
    const { mode } = this.#options;
    if (open) this.setHidden(false);
    if (open === this.#open || mode === "embedded") return;
    this.#open = open;
    this.#conversationList = undefined;
    this.#saveOpen();
    if (open) this.#enterHistory();
    else {
      this.#overlay?.backButton.leave(leaving);
      this.#consent.answer(false);
    }
    this.#changed();
    this.#draw();
    if (open && mode === "prompt-input") this.#panel.reveal();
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

  /** Sends a message. One that was `typed` goes back into the input if consent is not given. */
  send(content: string, typed = false, attachments?: string[]): Promise<void> {
    this.setOpen(true, this.#options.mode === "chat-widget");
    this.#showConversationList(false);
    this.#panel.messageList.follow();
    const sent = this.client.ready.then(async () => {
      // Stored consent may be that of the browser's last user.
      if (this.#settings.requireConsent && !this.#consent.needed && !this.#visitorConfirmed) {
        await this.client.connect().catch(() => {});
      }
      if (this.#consent.needed && !(this.#open && (await this.#consent.ask()))) {
        if (typed) returnToInput(this.#composer, [content]);
        if (attachments) this.#composer.files?.restore(attachments);
        throw new MasheevError({ code: "cancelled", message: "The visitor did not agree." });
      }
      return this.client.postMessage({
        type: "message",
        content,
        attachments,
        consented: this.#consent.given,
        page: this.#host.page(),
      });
    });
    // The client reports the failure, and the message shows it.
    sent.catch(() => {});
    return sent;
  }

  destroy(): void {
    this.#lifetime.abort();
    this.#consent.answer(false);
    this.#overlay?.backButton.leave("forget");
    this.client.destroy();
    this.#panel.root.remove();
  }

  #loadFiles(): Promise<DraftFiles | undefined> {
    const composer = this.#composer;
    this.#files ??= loadScript<AttachmentsScript>(
      this.#options.attachmentsUrl ?? "attachments.js",
      this.#settings.site,
    ).then(
      (script) =>
        (composer.files = script.attachments?.({
          client: this.client,
          composer,
          settings: () => this.#settings,
          mayAttach: () => !this.#consent.needed && !this.#chat.editing,
          redraw: this.#redraw,
        })),
      (error) => void console.error(error),
    );
    return this.#files;
  }

  #enterHistory(): void {
    if (this.#open && this.inbox?.enabled && !this.#hidden) this.#overlay?.backButton.enter();
  }

  #saveOpen(): void {
    this.client.tabStore.write({ open: this.#open ? this.#options.mode : undefined });
  }

  #listen(): void {
    const { client } = this;
    const { signal } = this.#lifetime;
    client.on("ready", (inbox) => {
      if (!inbox.enabled) console.warn(`Masheev: the inbox "${inbox.id}" is switched off in the admin.`);
      this.inbox = inbox;
      this.configure(this.#options);
      this.#lookForNews();
    });
    client.on("visitor", (visitor) => this.#meetVisitor(visitor));
    recoverFromExpiry(client, this.#options.url);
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
      // A sign-out has been put in other words.
      if (error.status !== 401 || !this.#chat.problem) this.#chat.problem = error;
      this.#changed();
    });
    client.on("reset", () => this.#panel.messageList.follow());
    whileInView(NEWS_MS, this.#lookForNews, signal);
    followViewport(this.#panel.root, signal);
    document.addEventListener("visibilitychange", this.#changed, { signal });
    for (const name of ["storage", "resize"]) addEventListener(name, this.#changed, { signal });
  }

  #meetVisitor(visitor: Visitor): void {
    const { changed, ending, refusal } = visitor;
    const first = !this.#visitorConfirmed;
    this.#visitorConfirmed = true;
    this.#restoring = false;
    this.#chat.problem = ending ? { code: "signed_out", message: this.#settings.text.signedOut } : refusal;
    if (first) this.#chat.online = true;
    if (changed) {
      this.#conversationList = undefined;
      this.#saveOpen();
    }
    restoreDraft(this.#composer, visitor, first ? this.client.tabStore.read().draft : undefined);
  }

  /** Stores the draft. That needs a known visitor, so typing is what first opens a session. */
  #saveDraft(draft: string): void {
    if (this.#visitorConfirmed) this.client.tabStore.write({ draft });
    else if (draft) this.#connect();
    this.#redraw();
  }

  #connect(): void {
    if (this.#connecting || this.#visitorConfirmed || !this.inbox || this.#consent.needed) return;
    this.#connecting = true;
    void this.client.connect();
  }

  /** Without a header there is no way to another conversation. The client reports any failure. */
  #lookForNews = (): void => {
    if (this.inbox?.enabled && !this.#settings.hideHeader && this.#chat.online)
      this.#unread.refresh().then(this.#changed, () => {});
  };

  #showConversationList(shown: boolean): void {
    this.#conversationList = shown
      ? new ConversationList(this.client, this.#unread, this.#changed)
      : undefined;
    this.#redraw();
  }

  #openConversation(id?: string): void {
    this.#showConversationList(false);
    this.#consent.answer(false);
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
    this.#news = this.#unread.elsewhere.length;
    const inView = this.#open && !this.#hidden && !document.hidden;
    this.#waiting.update(inView);
    const unread = this.#unread.update(this.#chat.timeline, inView) + this.#news;
    if (unread === this.#unreadCount) return;
    this.#unreadCount = unread;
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
    // So that a guest is told to sign in before they type.
    if (this.#open && this.inbox.enabled && this.inbox.signInRequired) this.#connect();
    if (this.inbox.attachmentsAllowed && (this.#open || mode === "prompt-input")) void this.#loadFiles();
    if (language) root.lang = language;
    this.#panel.draw({
      settings: this.#settings,
      open: this.#open,
      unread: this.#unreadCount,
      news: this.#news,
      started: !!this.client.conversationId,
      restoring: this.#restoring,
      needsConsent: this.#consent.needed,
      conversationList: this.#conversationList,
    });
  }
}
