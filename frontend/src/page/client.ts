import { baseUrl, type MasheevError, type RequestOptions, request } from "../http.js";
import type { Appearance, OpenedSession } from "../protocol.js";
import { type AnyTool, type ClientToolDefinition, checkLimits, describeTool, plainTool } from "../tools.js";
import { Backoff } from "./backoff.js";
import { Conversation } from "./conversation.js";
import { Emitter, type PageEvents } from "./events.js";
import type { Command, Letter } from "./outbox.js";
import { type AuthToken, isTransient, Session } from "./session.js";
import { Store, sameVisitor } from "./storage.js";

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

/** One page's side of a conversation, with no interface. */
export class PageClient extends Emitter<PageEvents> {
  /** Resolves once the inbox's appearance and limits are known. */
  readonly ready: Promise<Appearance>;
  /** What outlives the page, for the client and the widget. The site's tabs share this one. */
  readonly browserStore: Store<{
    token: string;
    conversationId: string;
    consent: boolean;
    read: [string, number];
  }>;
  readonly tabStore: Store<{ letters: Letter[]; draft: string; open: string }>;
  #options: PageOptions;
  #tools: ClientToolDefinition[] = [];
  #toolsSent = false;
  #visitor?: OpenedSession;
  #reported?: MasheevError;
  #alive = new AbortController();
  #retry = new Backoff();
  #session: Session;
  #conversation: Conversation;

  constructor(options: PageOptions = {}, parent?: Pick<Emitter<PageEvents>, "emit">) {
    super(parent);
    const { inboxId = "default", url = "/masheev/" } = options;
    const tools = options.tools?.map(plainTool) ?? [];
    const base = baseUrl(url);
    this.#options = options;
    this.browserStore = new Store("localStorage", `masheev:${base}${inboxId}`);
    this.tabStore = new Store("sessionStorage", `masheev:${base}${inboxId}`);
    this.#session = new Session({
      base,
      describe: () => this.#describeSession(inboxId),
      opened: (session) => this.#opened(session),
    });
    this.#conversation = new Conversation({
      base,
      session: this.#session,
      events: this,
      tools: {
        find: (name) => this.#tools.find((tool) => tool.name === name),
        maxResultBytes: () => this.#visitor?.inbox.limits.RESULT_BYTES,
        delegate: (call) => !this.#alive.signal.aborted && this.emit("action:invoke", call),
      },
      remember: (conversationId) => this.browserStore.write({ conversationId }),
      refused: (error) => {
        this.#forgetVisitor();
        this.emit("visitor", { signedIn: false, changed: true });
        this.#report(error);
      },
    });
    this.ready = this.#persist(() => request<Appearance>(base, `inboxes/${encodeURIComponent(inboxId)}/`));
    void this.updateTools(tools);
    void this.#whenReady((inbox) => {
      this.emit("ready", inbox);
      const { draft, letters } = this.tabStore.read();
      if (this.browserStore.read().conversationId || draft || letters?.length) void this.connect();
    });
    this.#watchPage();
  }

  get conversationId(): string | undefined {
    return this.#conversation.thread.id;
  }

  /** Resolves when the server has stored the message. While offline, it waits. */
  sendMessage = (content: string): Promise<void> => this.postMessage({ type: "message", content });

  /** Sends a frame of the socket's protocol, by whichever way is open. */
  postMessage = (frame: Command): Promise<void> => {
    const { calls, thread } = this.#conversation;
    if (frame.type === "action:result" || frame.type === "action:progress") return calls.answer(frame);
    if (frame.type === "tools:update") return this.updateTools(frame.tools as unknown as AnyTool[]);
    if (frame.type === "message") frame = { ...frame, clientMessageId: frame.clientMessageId ?? randomId() };
    return this.#whenReady(() => this.#conversation.send({ frame, thread }));
  };

  /** Replaces the page's tools. Throws if one is malformed. If they are refused, the old ones stay. */
  updateTools = (tools: AnyTool[]): Promise<void> => {
    const declared = tools.map(plainTool);
    return this.#whenReady(async ({ limits }) => {
      checkLimits(declared, limits);
      const before = this.#tools;
      this.#tools = declared;
      if (!this.#toolsSent) return;
      const frame = { type: "tools:update", tools: declared.map(describeTool) } as const;
      await this.#conversation.send({ frame, thread: {} }).catch((error) => {
        if (this.#tools === declared && error.code !== "cancelled") this.#tools = before;
        throw error;
      });
    });
  };

  /** Makes an earlier conversation current, and replays it through `frame`. */
  openConversation = (id: string): void => this.#conversation.switchTo({ id });

  /** The next message starts a new conversation. */
  resetConversation = (): void => this.#conversation.switchTo({});

  /** Calls `api/PATH` in this page's session. */
  request<T>(path: string, options?: RequestOptions): Promise<T> {
    return this.#whenReady(() => this.#session.request<T>(path, options));
  }

  /** Opens the session now, rather than with the first message. */
  connect(): Promise<unknown> {
    return this.#whenReady(() => this.#persist(() => this.#session.open()));
  }

  /** Asks again who the visitor is. Call it when they sign in or out without loading a page. */
  refreshSession = (options?: Omit<PageOptions, "inboxId" | "url" | "tools">): void => {
    this.#options = { ...this.#options, ...options };
    if (!this.#session.wanted) return;
    const renew = () => {
      this.#session.end();
      this.#conversation.feed?.reconnect();
      void this.connect();
    };
    this.#session.open().then(renew, renew);
  };

  /** Closes the connection. A tool that is still running delivers its result. */
  destroy = (): void => {
    this.#alive.abort();
    this.#tools = [];
    this.#retry.reset();
    this.#conversation.close();
  };

  /** Reports a failure as an `error` event too, so that nobody has to await the promise. */
  #whenReady<T>(action: (inbox: Appearance) => T | Promise<T>): Promise<T> {
    const done = this.ready.then((inbox) => {
      this.#alive.signal.throwIfAborted();
      return action(inbox);
    });
    done.catch((error) => this.#report(error));
    return done;
  }

  #report(error: MasheevError): void {
    if (error === this.#reported || error.code === "cancelled" || this.#alive.signal.aborted) return;
    this.#reported = error;
    if (!this.emit("error", error)) console.error(error);
  }

  async #persist<T>(attempt: () => Promise<T>): Promise<T> {
    for (let first = true; ; first = false) {
      try {
        return await attempt();
      } catch (error) {
        if (!isTransient(error) && (error as MasheevError).status !== 503) throw error;
        if (first) this.#report(error as MasheevError);
      }
      if (!this.#alive.signal.aborted) await this.#retry.wait();
      this.#alive.signal.throwIfAborted();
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

  #opened(session: OpenedSession): void {
    if (this.#alive.signal.aborted) return;
    const { signedIn, token } = session;
    const conversation = this.#conversation;
    const changed = !sameVisitor(this.#visitor, session);
    this.browserStore.claim(session);
    this.tabStore.claim(session);
    // A signed-in token would let the browser's next user in.
    this.browserStore.write({ token: signedIn ? undefined : token });
    const { conversationId } = this.browserStore.read();
    if (changed) this.#forgetVisitor();
    if (!this.#visitor && !conversation.thread.id && conversationId) {
      conversation.switchTo(Object.assign(conversation.thread, { id: conversationId }));
    }
    this.#visitor = session;
    this.emit("visitor", { signedIn, changed });

    const { letters = [] } = this.tabStore.read();
    this.tabStore.write({ letters: undefined });
    for (const letter of letters) {
      const current = (letter.thread.id ?? this.conversationId) === this.conversationId;
      conversation.send({ ...letter, thread: current ? conversation.thread : letter.thread }).catch(() => {});
    }
  }

  #forgetVisitor(): void {
    this.#visitor = undefined;
    this.#conversation.outbox.cancel();
    this.resetConversation();
  }

  #watchPage(): void {
    const { outbox, calls } = this.#conversation;
    const listen = <Name extends keyof WindowEventMap>(
      name: Name,
      handler: (event: WindowEventMap[Name]) => void,
    ) => globalThis.addEventListener?.(name, handler, { signal: this.#alive.signal });
    const wake = () => {
      this.#retry.reset();
      this.#conversation.feed?.wake();
    };
    listen("focus", wake);
    listen("online", () => {
      wake();
      outbox.resend();
    });
    // Written only now, because a duplicated tab inherits the store and must not answer for this one.
    listen("pagehide", () => {
      const letters = [...outbox.repeatable(), ...calls.interruptions()];
      if (letters.length)
        this.tabStore.write({ letters: [...(this.tabStore.read().letters ?? []), ...letters] });
    });
    listen("pageshow", ({ persisted }) => {
      if (!persisted) return;
      // Pages since this one may have changed the visitor or the conversation.
      const { conversationId: id } = this.browserStore.read();
      this.#session.end();
      if (id !== this.conversationId) this.#conversation.switchTo({ id });
      else this.#conversation.feed?.reconnect();
      if (this.#visitor) void this.connect();
    });
  }
}
