import type { MasheevError } from "../http.js";
import type { OpenedSession } from "../protocol.js";
import type { Conversation } from "./conversation.js";
import type { Emitter, PageEvents } from "./events.js";
import type { Ending, Session } from "./session.js";
import { type BrowserValues, type Store, sameVisitor, type TabValues } from "./storage.js";
import { resendUndelivered } from "./undelivered.js";

/** A sign-out ends its sessions a moment before the browser loses the cookie. */
const SIGN_OUT_MS = 2000;

/** The part of a `PageClient` that is used here. */
export interface TrackedClient extends Pick<Emitter<PageEvents>, "emit"> {
  browserStore: Store<BrowserValues>;
  tabStore: Store<TabValues>;
  conversationId?: string;
  storedConversationId?: string;
  connect(): unknown;
  resetConversation(): void;
}

/** Follows who the visitor is through sign-in, sign-out and expiry, and keeps what is stored theirs. */
export class VisitorTracker {
  /** The latest session of the visitor whom this page knows. */
  current?: OpenedSession;
  /** The server has said that they must sign in. */
  refused = false;
  #checking = false;
  #savedId?: string;
  #client: TrackedClient;
  #browserStore: TrackedClient["browserStore"];
  #tabStore: TrackedClient["tabStore"];
  #session: Session;
  #conversation: Conversation;
  #signal: AbortSignal;
  #report: (error: MasheevError) => void;

  constructor(
    client: TrackedClient,
    session: Session,
    conversation: Conversation,
    signal: AbortSignal,
    report: (error: MasheevError) => void,
  ) {
    this.#client = client;
    this.#browserStore = client.browserStore;
    this.#tabStore = client.tabStore;
    this.#session = session;
    this.#conversation = conversation;
    this.#signal = signal;
    this.#report = report;
  }

  saveId(id: string | undefined): void {
    this.#tabStore.write({ conversationId: id ?? "" });
    // Leaving a conversation says nothing about one that another tab has opened since.
    if (id || this.#browserStore.read().conversationId === this.#savedId)
      this.#browserStore.write({ conversationId: id });
    this.#savedId = id;
  }

  /** Takes up a new session: checks whose the stored state is, and resends what was undelivered. */
  adopt(session: OpenedSession, ending?: Ending): void {
    if (this.#signal.aborted) return;
    const { signedIn, token } = session;
    const conversation = this.#conversation;
    const changed = !sameVisitor(this.current, session);
    this.refused = false;
    this.#browserStore.assignTo(session);
    this.#tabStore.assignTo(session);
    this.#tabStore.write({ sessionId: session.id });
    // A signed-in token would let the browser's next user in.
    this.#browserStore.write({ token: signedIn ? undefined : token });
    const id = this.#client.storedConversationId;
    const lost = changed && this.#forgetVisitor(signedIn ? undefined : ending);
    const resumes = signedIn && this.#tabStore.read().resumeId;
    if (resumes) this.#tabStore.write({ resumeId: undefined });
    if (id && !conversation.current.id && (!this.current || resumes)) {
      conversation.switchTo(Object.assign(conversation.current, { id }));
    }
    this.current = session;
    this.#client.emit("visitor", { signedIn, changed, ...lost });
    if (signedIn && ending === "signedOut") setTimeout(this.check, SIGN_OUT_MS);
    resendUndelivered(this.#tabStore, conversation);
  }

  /** Takes note that the visitor must sign in. What they type meanwhile is stored for whoever does. */
  lockOut(refusal: MasheevError, ending?: Ending): void {
    if (this.#signal.aborted) return;
    const changed = !!this.current;
    this.refused = true;
    // A page may start with a stale token of its own and then renew it, which must cost nothing that is stored.
    if (!changed && refusal.code !== "sign_in_required") return;
    for (const store of [this.#browserStore, this.#tabStore]) if (store.read().signedIn) store.assignTo({});
    const lost = this.#forgetVisitor(ending, refusal);
    this.#client.emit("visitor", { signedIn: false, changed, refusal, ...lost });
    this.#report(refusal);
  }

  /** Drops all that was the visitor's, and says what whoever is at the keyboard gets back. */
  #forgetVisitor(ending?: Ending, refusal?: MasheevError) {
    const { outbox, refused, current } = this.#conversation;
    const keepDraft = ending === "expired" || (!!refusal && !this.current?.signedIn);
    const returned = [...(keepDraft ? refused.values() : []), ...(keepDraft || ending ? outbox.entries : [])];
    const unsent = returned.flatMap(({ frame }) => (frame.type === "message" ? frame.content : []));
    refused.clear();
    outbox.cancel(refusal);
    if (this.current || current.id) {
      this.current = undefined;
      this.#client.resetConversation();
      // The server gives it only to its owner, should someone else sign in.
      this.#tabStore.write({ conversationId: undefined, resumeId: keepDraft ? current.id : undefined });
    } else this.#client.emit("reset", undefined);
    return { ending, keepDraft, unsent };
  }

  /** Finds out whether the visitor has signed in or out elsewhere, or their login has expired. */
  check = async (): Promise<void> => {
    if (this.#checking || this.#signal.aborted) return;
    this.#checking = true;
    const ended = this.#session.current ? await this.#session.hasEnded() : this.refused;
    this.#checking = false;
    if (!ended) return;
    this.#conversation.feed?.reconnect();
    void this.#client.connect();
  };

  /** Acts when another tab has stored another visitor. */
  followOtherTabs(): void {
    const { visitorId, signedIn, token } = this.#browserStore.read();
    const own = this.current;
    if (own ? visitorId === own.visitorId : !signedIn) return;
    const hasChatted = this.#client.conversationId || this.#conversation.outbox.entries.length;
    if (own && !own.signedIn && !hasChatted && visitorId && token) {
      // Tabs that open sessions at once, as after a sign-out, are several guests. Only the stored one lasts.
      this.current = { ...own, visitorId };
      this.#tabStore.write({ visitorId });
      this.#session.end();
    } else void this.check();
  }
}
