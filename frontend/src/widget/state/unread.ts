import type { PageClient } from "../../page/client.js";
import type { ConversationPage } from "../../protocol.js";
import type { Timeline } from "./timeline.js";

const REMEMBERED = 50;

/** Counts what the visitor has not seen: in the conversation on show, and in those that wait for staff. */
export class Unread {
  /** Each conversation's latest `seq`, as the server last listed them. */
  #latest = new Map<string, number>();
  /** What this tab last stored about its conversation. Tabs that disagree must not take turns writing. */
  #stored?: string;
  #client: PageClient;

  constructor(client: PageClient) {
    this.#client = client;
  }

  /** The other conversations in which something has happened. */
  get elsewhere(): string[] {
    const reads = this.#reads;
    return this.#awaitedElsewhere.filter((id) => (this.#latest.get(id) ?? 0) > (reads[id] ?? 0));
  }

  /** Counts the unread rows of the conversation on show, after marking them as read if they are `inView`. */
  update(timeline: Timeline, inView: boolean): number {
    const { browserStore, conversationId: id } = this.#client;
    if (!id) return 0;
    const { [id]: read = 0, ...others } = this.#reads;
    if (inView && timeline.seq > read) {
      const reads = Object.fromEntries([...Object.entries(others), [id, timeline.seq]].slice(-REMEMBERED));
      browserStore.write({ reads, read: undefined });
    }
    const count = inView ? 0 : timeline.incoming.filter((seq) => seq > read).length;
    const { awaited = [] } = browserStore.read();
    const waits = timeline.awaitsStaff || (count > 0 && awaited.includes(id));
    if (this.#stored !== id + waits && waits !== awaited.includes(id))
      browserStore.write({ awaited: waits ? [...awaited, id] : awaited.filter((other) => other !== id) });
    this.#stored = id + waits;
    return count;
  }

  /** Asks the server about the other conversations, if any of them still waits. */
  async refresh(): Promise<void> {
    const asked = this.#awaitedElsewhere;
    if (asked.length === this.elsewhere.length) return;
    const { results } = await this.#client.request<ConversationPage>("conversations/?pageSize=100");
    this.#latest = new Map(results.map(({ conversationId, seq = 0 }) => [conversationId, seq]));
    for (const id of asked) if (!this.#latest.has(id)) this.forget(id);
  }

  forget(conversationId: string): void {
    const { browserStore } = this.#client;
    browserStore.write({ awaited: browserStore.read().awaited?.filter((id) => id !== conversationId) });
  }

  get #reads(): Record<string, number> {
    const { read, reads } = this.#client.browserStore.read();
    return reads ?? Object.fromEntries(read ? [read] : []);
  }

  get #awaitedElsewhere(): string[] {
    const { browserStore, conversationId, storedConversationId } = this.#client;
    return browserStore.read().awaited?.filter((id) => id !== (conversationId ?? storedConversationId)) ?? [];
  }
}
