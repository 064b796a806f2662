import { baseUrl, type MasheevError, type RequestOptions, request } from "../http.js";
import type { Appearance, OpenedSession } from "../protocol.js";
import {
  type AnyTool,
  type ClientToolDefinition,
  checkLimits,
  describeTool,
  normalizeTool,
} from "../tools.js";
import { Backoff } from "./backoff.js";
import { Conversation } from "./conversation.js";
import { Emitter, type PageEvents } from "./events.js";
import type { Command } from "./outbox.js";
import { type AuthToken, type Ending, isTransient, Session } from "./session.js";
import { type BrowserValues, Store, sameVisitor, type TabValues } from "./storage.js";
import { whileInView } from "./while-in-view.js";

export interface PageOptions {
  /** The inbox's slug. The default is `default`. */
  inboxId?: string;
  /** Where `masheev_django.urls` is included. The default is `/masheev/`. */
  url?: string;
  tools?: AnyTool[];
  instructions?: string;
  signedInstructions?: string;
  /** The site's own bearer token for the visitor, asked for whenever a session opens. */
  getAuthToken?(): AuthToken | Promise<AuthToken>;
  language?: string;
}

const CHECK_MS = 30_000;
/** A sign-out ends its sessions a moment before the browser loses the cookie. */
const SIGN_OUT_MS = 2000;

// `crypto.randomUUID` is missing on plain HTTP.
const randomId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** Runs one page's side of a conversation, with no interface. */
export class PageClient extends Emitter<PageEvents> {
  /** Resolves once the inbox's appearance and limits are known. */
  readonly ready: Promise<Appearance>;
  /** Holds what outlives the page and is shared by the site's tabs. The widget uses it too. */
  readonly browserStore: Store<BrowserValues>;
  /** Holds what outlives the page in this tab alone. */
  readonly tabStore: Store<TabValues>;
  #options: PageOptions;
  #tools: ClientToolDefinition[] = [];
  #toolsSent = false;
  #visitor?: OpenedSession;
  /** The server has said that they must sign in. */
  #refused = false;
  #checking = false;
  #savedId?: string;
  #reported?: MasheevError;
  #lifetime = new AbortController();
  #backoff = new Backoff();
  #session: Session;
  #conversation: Conversation;

  constructor(options: PageOptions = {}, parent?: Pick<Emitter<PageEvents>, "emit">) {
    super(parent);
    const { inboxId = "default", url = "/masheev/" } = options;
    const tools = options.tools?.map(normalizeTool) ?? [];
    const base = baseUrl(url);
    this.#options = options;
    this.browserStore = new Store("localStorage", `masheev:${base}${inboxId}`);
    this.tabStore = new Store("sessionStorage", `masheev:${base}${inboxId}`);
    this.#session = new Session({
      base,
      describe: () => this.#describeSession(inboxId),
      onOpened: (session, ending) => this.#adoptSession(session, ending),
      onRefused: (error, ending) => this.#lockOut(error, ending),
    });
    this.#conversation = new Conversation({
      base,
      session: this.#session,
      events: this,
      tools: {
        find: (name) => this.#tools.find((tool) => tool.name === name),
        maxResultBytes: () => this.#visitor?.inbox.limits.RESULT_BYTES,
        offerToListeners: (call) => !this.#lifetime.signal.aborted && this.emit("action:invoke", call),
      },
      saveId: (id) => this.#saveId(id),
    });
    this.ready = this.#withRetries(() =>
      request<Appearance>(base, `inboxes/${encodeURIComponent(inboxId)}/`),
    );
    void this.updateTools(tools);
    void this.#whenReady((inbox) => {
      this.emit("ready", inbox);
      const { draft, resumeId, letters: undelivered } = this.tabStore.read();
      if (this.storedConversationId || resumeId || draft || undelivered?.length) void this.connect();
    });
    this.#watchPage();
  }

  get conversationId(): string | undefined {
    return this.#conversation.current.id;
  }

  /** The conversation that this tab had last, or in a new tab the browser's. It may be another visitor's. */
  get storedConversationId(): string | undefined {
    const { conversationId, resumeId } = this.tabStore.read();
    const resumed = this.#session.current?.signedIn ? resumeId : undefined;
    return (conversationId ?? resumed ?? this.browserStore.read().conversationId) || undefined;
  }

  /** Sends a message, and resolves when the server has stored it. While offline, it waits. */
  sendMessage = (content: string): Promise<void> => this.postMessage({ type: "message", content });

  /** Sends a frame of the socket's protocol, by whichever way is open. */
  postMessage = (frame: Command): Promise<void> => {
    const { toolRunner, current: conversation } = this.#conversation;
    if (frame.type === "action:result" || frame.type === "action:progress") return toolRunner.answer(frame);
    if (frame.type === "tools:update") return this.updateTools(frame.tools as unknown as AnyTool[]);
    if (frame.type === "message") frame = { ...frame, clientMessageId: frame.clientMessageId ?? randomId() };
    return this.#whenReady(() => this.#conversation.send({ frame, conversation }));
  };

  /** Replaces the page's tools. Throws if one is malformed. If they are refused, the old ones stay. */
  updateTools = (tools: AnyTool[]): Promise<void> => {
    const declared = tools.map(normalizeTool);
    return this.#whenReady(async ({ limits }) => {
      checkLimits(declared, limits);
      const before = this.#tools;
      this.#tools = declared;
      if (!this.#toolsSent) return;
      const frame = { type: "tools:update", tools: declared.map(describeTool) } as const;
      await this.#conversation.send({ frame, conversation: {} }).catch((error) => {
        if (this.#tools === declared && error.code !== "cancelled") this.#tools = before;
        throw error;
      });
    });
  };

  /** Makes an earlier conversation current, and replays it through `frame`. */
  openConversation = (id: string): void => this.#conversation.switchTo({ id });

  /** The next message starts a new conversation. */
  resetConversation = (): void => this.#conversation.switchTo({});

  /** Deletes a conversation on the server. If it is the current one, the next message starts another. */
  deleteConversation = async (id: string): Promise<void> => {
    await this.request(`conversations/${id}/`, { method: "DELETE" }).catch((error) => {
      if (error.code !== "unknown_conversation") throw error;
    });
    const { refused } = this.#conversation;
    for (const [key, { conversation }] of refused) if (conversation.id === id) refused.delete(key);
    if (id === this.conversationId) this.resetConversation();
  };

  /** Forgets a message that the server has refused. */
  discardMessage = (clientMessageId: string): void => void this.#conversation.refused.delete(clientMessageId);

  /** Calls `api/PATH` in this page's session, or, if that has ended, in the same visitor's next. */
  request<T>(path: string, options?: RequestOptions): Promise<T> {
    const session = this.#session;
    return this.#whenReady(async () => {
      const asker = await session.open();
      return session.request<T>(path, options).catch(async (error) => {
        if (error.code !== "session_ended" || !sameVisitor(asker, await session.open())) throw error;
        return session.request<T>(path, options);
      });
    });
  }

  /** Opens the session now, rather than with the first message. */
  connect(): Promise<unknown> {
    return this.#whenReady(() => this.#withRetries(() => this.#session.open()));
  }

  /** Asks again who the visitor is. Call it when they sign in or out without loading a page. */
  refreshSession = (options?: Omit<PageOptions, "inboxId" | "url" | "tools">): void => {
    this.#options = { ...this.#options, ...options };
    if (this.#refused) void this.#checkSession();
    if (!this.#session.isRequested) return;
    const renew = () => {
      this.#session.end();
      this.#conversation.feed?.reconnect();
      void this.connect();
    };
    this.#session.open().then(renew, renew);
  };

  /** Closes the connection. A tool that is still running delivers its result. */
  destroy = (): void => {
    this.#lifetime.abort();
    this.#tools = [];
    this.#backoff.reset();
    this.#conversation.close();
  };

  /** Runs `action` once the inbox is known. A failure is an `error` event too, so nobody has to await it. */
  #whenReady<T>(action: (inbox: Appearance) => T | Promise<T>): Promise<T> {
    const done = this.ready.then((inbox) => {
      this.#lifetime.signal.throwIfAborted();
      return action(inbox);
    });
    done.catch((error) => this.#report(error));
    return done;
  }

  #report(error: MasheevError): void {
    if (error === this.#reported || error.code === "cancelled" || this.#lifetime.signal.aborted) return;
    this.#reported = error;
    if (!this.emit("error", error)) console.error(error);
  }

  /** Repeats `attempt` until it succeeds or is refused for good. */
  async #withRetries<T>(attempt: () => Promise<T>): Promise<T> {
    for (let first = true; ; first = false) {
      try {
        return await attempt();
      } catch (error) {
        if (!isTransient(error) && (error as MasheevError).status !== 503) throw error;
        if (first) this.#report(error as MasheevError);
      }
      if (!this.#lifetime.signal.aborted) await this.#backoff.wait();
      this.#lifetime.signal.throwIfAborted();
    }
  }

  async #describeSession(inboxId: string) {
    const { instructions, signedInstructions, language, getAuthToken } = this.#options;
    const token = await getAuthToken?.();
    this.#toolsSent = true;
    const body = {
      inboxId,
      tools: this.#tools.map(describeTool),
      instructions,
      signedInstructions,
      previousToken: this.browserStore.read().token,
      language: language || globalThis.document?.documentElement.lang || undefined,
      timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone,
    };
    return { body, token };
  }

  #saveId(id: string | undefined): void {
    this.tabStore.write({ conversationId: id ?? "" });
    // Leaving a conversation says nothing about one that another tab has opened since.
    if (id || this.browserStore.read().conversationId === this.#savedId)
      this.browserStore.write({ conversationId: id });
    this.#savedId = id;
  }

  /** Takes up a new session: checks whose the stored state is, and resends what was undelivered. */
  #adoptSession(session: OpenedSession, ending?: Ending): void {
    if (this.#lifetime.signal.aborted) return;
    const { signedIn, token } = session;
    const conversation = this.#conversation;
    const changed = !sameVisitor(this.#visitor, session);
    this.#refused = false;
    this.browserStore.assignTo(session);
    this.tabStore.assignTo(session);
    // A signed-in token would let the browser's next user in.
    this.browserStore.write({ token: signedIn ? undefined : token });
    const id = this.storedConversationId;
    const lost = changed && this.#forgetVisitor(signedIn ? undefined : ending);
    const resumes = signedIn && this.tabStore.read().resumeId;
    if (resumes) this.tabStore.write({ resumeId: undefined });
    if (id && !conversation.current.id && (!this.#visitor || resumes)) {
      conversation.switchTo(Object.assign(conversation.current, { id }));
    }
    this.#visitor = session;
    this.emit("visitor", { signedIn, changed, ...lost });
    if (signedIn && ending === "signedOut") setTimeout(this.#checkSession, SIGN_OUT_MS);

    const { letters: undelivered = [] } = this.tabStore.read();
    this.tabStore.write({ letters: undefined });
    for (const { thread: stored, ...rest } of undelivered) {
      const isCurrent = (stored.id ?? this.conversationId) === this.conversationId;
      const entry = { ...rest, conversation: isCurrent ? conversation.current : stored };
      if (entry.error) conversation.keepRefused(entry);
      else conversation.send(entry).catch(() => {});
    }
  }

  /** Takes note that the visitor must sign in. What they type meanwhile is stored for whoever does. */
  #lockOut(refusal: MasheevError, ending?: Ending): void {
    if (this.#lifetime.signal.aborted) return;
    const changed = !!this.#visitor;
    this.#refused = true;
    // A page may start with a stale token of its own and then renew it, which must cost nothing that is stored.
    if (!changed && refusal.code !== "sign_in_required") return;
    for (const store of [this.browserStore, this.tabStore]) if (store.read().signedIn) store.assignTo({});
    const lost = this.#forgetVisitor(ending, refusal);
    this.emit("visitor", { signedIn: false, changed, refusal, ...lost });
    this.#report(refusal);
  }

  /** Drops all that was the visitor's, and says what whoever is at the keyboard gets back. */
  #forgetVisitor(ending?: Ending, refusal?: MasheevError) {
    const { outbox, refused, current } = this.#conversation;
    const keepDraft = ending === "expired" || (!!refusal && !this.#visitor?.signedIn);
    const returned = [...(keepDraft ? refused.values() : []), ...(keepDraft || ending ? outbox.entries : [])];
    const unsent = returned.flatMap(({ frame }) => (frame.type === "message" ? frame.content : []));
    refused.clear();
    outbox.cancel(refusal);
    if (this.#visitor || current.id) {
      this.#visitor = undefined;
      this.resetConversation();
      // The server gives it only to its owner, should someone else sign in.
      this.tabStore.write({ conversationId: undefined, resumeId: keepDraft ? current.id : undefined });
    } else this.emit("reset", undefined);
    return { ending, keepDraft, unsent };
  }

  /** Finds out whether the visitor has signed in or out elsewhere, or their login has expired. */
  #checkSession = async (): Promise<void> => {
    if (this.#checking || this.#lifetime.signal.aborted) return;
    this.#checking = true;
    const ended = this.#session.current ? await this.#session.hasEnded() : this.#refused;
    this.#checking = false;
    if (!ended) return;
    this.#conversation.feed?.reconnect();
    void this.connect();
  };

  /** Acts when another tab has stored another visitor. */
  #followOtherTabs(): void {
    const { visitorId, signedIn, token } = this.browserStore.read();
    const own = this.#visitor;
    if (own ? visitorId === own.visitorId : !signedIn) return;
    const hasChatted = this.conversationId || this.#conversation.outbox.entries.length;
    if (own && !own.signedIn && !hasChatted && visitorId && token) {
      // Tabs that open sessions at once, as after a sign-out, are several guests. Only the stored one lasts.
      this.#visitor = { ...own, visitorId };
      this.tabStore.write({ visitorId });
      this.#session.end();
    } else void this.#checkSession();
  }

  /** Listens for the page going away, coming back, and coming online. */
  #watchPage(): void {
    const { outbox, toolRunner, refused } = this.#conversation;
    const listen = <Name extends keyof WindowEventMap>(
      name: Name,
      handler: (event: WindowEventMap[Name]) => void,
    ) => globalThis.addEventListener?.(name, handler, { signal: this.#lifetime.signal });
    const checkNow = () => {
      this.#backoff.reset();
      this.#conversation.feed?.checkNow();
    };
    listen("focus", () => {
      checkNow();
      void this.#checkSession();
    });
    listen("storage", () => this.#followOtherTabs());
    whileInView(CHECK_MS, () => this.#visitor?.signedIn && this.#checkSession(), this.#lifetime.signal);
    listen("online", () => {
      checkNow();
      outbox.resend();
    });
    // Written only now, because a duplicated tab inherits the store and must not answer for this one.
    listen("pagehide", () => {
      // `retryAfter` is left out, since it will no longer be true.
      const kept = [...refused.values()].map(({ error, ...entry }) => ({
        ...entry,
        error: error && { code: error.code, message: error.message },
      }));
      const entries = [...kept, ...outbox.repeatable(), ...toolRunner.interruptions()];
      if (!entries.length) return;
      const stored = entries.map(({ conversation, ...entry }) => ({ ...entry, thread: conversation }));
      this.tabStore.write({ letters: [...(this.tabStore.read().letters ?? []), ...stored] });
    });
    listen("pageshow", ({ persisted }) => {
      if (!persisted) return;
      // Pages since this one may have changed the visitor or the conversation.
      const id = this.storedConversationId;
      this.#session.end();
      if (id !== this.conversationId) this.#conversation.switchTo({ id });
      else this.#conversation.feed?.reconnect();
      if (this.#visitor) void this.connect();
    });
  }
}
