import type { Backoff } from "./backoff.js";
import type { Conversation } from "./conversation.js";
import type { Session } from "./session.js";
import { storeUndelivered } from "./undelivered.js";
import type { TrackedClient, VisitorTracker } from "./visitor.js";
import { whileInView } from "./while-in-view.js";

const CHECK_MS = 30_000;

/** Listens for the page going away, coming back, and coming online. */
export function watchPage(
  client: TrackedClient,
  session: Session,
  conversation: Conversation,
  visitor: VisitorTracker,
  backoff: Backoff,
  signal: AbortSignal,
): void {
  const listen = <Name extends keyof WindowEventMap>(
    name: Name,
    handler: (event: WindowEventMap[Name]) => void,
  ) => globalThis.addEventListener?.(name, handler, { signal });
  const checkNow = () => {
    backoff.reset();
    conversation.feed?.checkNow();
  };
  listen("focus", () => {
    checkNow();
    void visitor.check();
  });
  listen("storage", () => visitor.followOtherTabs());
  whileInView(CHECK_MS, () => visitor.current?.signedIn && visitor.check(), signal);
  listen("online", () => {
    checkNow();
    conversation.outbox.resend();
  });
  // Written only now, because a duplicated tab inherits the store and must not answer for this one.
  listen("pagehide", () => storeUndelivered(client.tabStore, conversation));
  listen("pageshow", ({ persisted }) => {
    if (!persisted) return;
    // Pages since this one may have changed the visitor or the conversation.
    const id = client.storedConversationId;
    session.end();
    if (id !== client.conversationId) conversation.switchTo({ id });
    else conversation.feed?.reconnect();
    if (visitor.current) void client.connect();
  });
}
