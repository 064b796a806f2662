import { baseUrl, formWith, type MasheevError, type RequestOptions, request } from "../http.js";
import type { Appearance, UploadedFile } from "../protocol.js";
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
import type { PageHost } from "./host.js";
import type { Command } from "./outbox.js";
import { type AuthToken, isTransient, Session } from "./session.js";
import { type BrowserValues, Store, sameVisitor, type TabValues } from "./storage.js";
import { VisitorTracker } from "./visitor.js";
import { watchPage } from "./watch-page.js";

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
  #host?: PageHost;
  #toolsSent = false;
  #reported?: MasheevError;
  #lifetime = new AbortController();
  #backoff = new Backoff();
  #session: Session;
  #conversation: Conversation;
  #visitor: VisitorTracker;

  constructor(options: PageOptions = {}, parent?: Pick<Emitter<PageEvents>, "emit">, host?: PageHost) {
    super(parent);
    this.#host = host;
    const { inboxId = "default", url = "/masheev/" } = options;
    const tools = options.tools?.map(normalizeTool) ?? [];
    const base = baseUrl(url);
    this.#options = options;
    this.browserStore = new Store("localStorage", `masheev:${base}${inboxId}`);
    this.tabStore = new Store("sessionStorage", `masheev:${base}${inboxId}`);
    this.#session = new Session({
      base,
      describe: () => this.#describeSession(inboxId),
      onOpened: (session, ending) => this.#visitor.adopt(session, ending),
      onRefused: (error, ending) => this.#visitor.lockOut(error, ending),
    });
    this.#conversation = new Conversation({
      base,
      session: this.#session,
      events: this,
      tools: {
        find: ({ toolName, pageTool }) =>
          pageTool ? host?.pageTool(toolName) : this.#allTools().find(({ name }) => name === toolName),
        maxResultBytes: () => this.#visitor.current?.inbox.limits.RESULT_BYTES,
        offerToListeners: (call) => !this.#lifetime.signal.aborted && this.emit("action:invoke", call),
      },
      page: host?.page,
      saveId: (id) => this.#visitor.saveId(id),
    });
    const { signal } = this.#lifetime;
    this.#visitor = new VisitorTracker(this, this.#session, this.#conversation, signal, (error) =>
      this.#report(error),
    );
    this.ready = this.#withRetries(() =>
      request<Appearance>(base, `inboxes/${encodeURIComponent(inboxId)}/`),
    );
    void this.updateTools(tools);
    void this.#whenReady((inbox) => {
      this.emit("ready", inbox);
      const { draft, resumeId, letters: undelivered } = this.tabStore.read();
      if (this.storedConversationId || resumeId || draft || undelivered?.length) void this.connect();
    });
    watchPage(this, this.#session, this.#conversation, this.#visitor, this.#backoff, signal);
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
  sendMessage = (content: string, attachments?: string[]): Promise<void> =>
    this.postMessage({ type: "message", content, attachments });

  /** Uploads a file, whose `id` a message can then take. */
  upload = (file: Blob, options?: RequestOptions): Promise<UploadedFile> =>
    this.request("attachments/", { ...options, body: formWith(file) });

  /** Sends a frame of the socket's protocol, by whichever way is open. */
  postMessage = (frame: Command): Promise<void> => {
    const { toolRunner, current: conversation } = this.#conversation;
    if (frame.type === "action:result" || frame.type === "action:progress") return toolRunner.answer(frame);
    if (frame.type === "tools:update") return this.updateTools(frame.tools as unknown as AnyTool[]);
    if (frame.type === "message") frame = { ...frame, clientMessageId: frame.clientMessageId ?? randomId() };
    return this.#whenReady(() => this.#conversation.send({ frame, conversation }));
  };

  /** Replaces the page's tools. Throws if one is malformed. If they are refused, the old ones stay. */
  updateTools = (tools: AnyTool[] = this.#tools): Promise<void> => {
    const declared = tools.map(normalizeTool);
    return this.#whenReady(async ({ limits }) => {
      checkLimits(declared, limits);
      const before = this.#tools;
      this.#tools = declared;
      if (!this.#toolsSent) return;
      const frame = { type: "tools:update", tools: this.#describeTools() } as const;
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
    if (this.#visitor.refused) void this.#visitor.check();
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

  #allTools() {
    return [...this.#tools, ...(this.#host?.tools ?? [])];
  }

  #describeTools() {
    return this.#allTools().map(describeTool);
  }

  async #describeSession(inboxId: string) {
    const { instructions, signedInstructions, language, getAuthToken } = this.#options;
    const token = await getAuthToken?.();
    await this.#host?.refresh();
    this.#toolsSent = true;
    const body = {
      inboxId,
      tools: this.#describeTools(),
      pageTools: !!this.#host,
      instructions,
      signedInstructions,
      previousToken: this.browserStore.read().token,
      language: language || globalThis.document?.documentElement.lang || undefined,
      timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone,
    };
    return { body, token };
  }
}
