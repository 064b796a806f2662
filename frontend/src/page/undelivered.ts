import type { Conversation } from "./conversation.js";
import type { Store, TabValues } from "./storage.js";

/** Stores what the server has not taken, for the tab's next page. */
export function storeUndelivered(
  store: Store<TabValues>,
  { outbox, toolRunner, refused }: Conversation,
): void {
  // `retryAfter` is left out, since it will no longer be true.
  const kept = [...refused.values()].map(({ error, ...entry }) => ({
    ...entry,
    error: error && { code: error.code, message: error.message },
  }));
  const entries = [...kept, ...outbox.repeatable(), ...toolRunner.forNextPage()];
  if (!entries.length) return;
  const stored = entries.map(({ conversation, ...entry }) => ({ ...entry, thread: conversation }));
  store.write({ letters: [...(store.read().letters ?? []), ...stored] });
}

/** Sends what an earlier page stored. */
export function resendUndelivered(store: Store<TabValues>, conversation: Conversation): void {
  const { letters: undelivered = [] } = store.read();
  store.write({ letters: undefined });
  for (const { thread: stored, ...rest } of undelivered) {
    const { current } = conversation;
    const entry = { ...rest, conversation: (stored.id ?? current.id) === current.id ? current : stored };
    if (entry.error) conversation.keepRefused(entry);
    else conversation.send(entry).catch(() => {});
  }
}
