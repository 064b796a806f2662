import type { PageClient } from "../../page/client.js";
import type { ConversationPage, ConversationSummary } from "../../protocol.js";
import { type Child, h, iconButton, isolated, linkButton } from "../base/dom.js";
import { relativeTime } from "../base/format.js";
import type { Settings } from "../base/options.js";
import type { Unread } from "../state/unread.js";
import { problemView } from "./item-view.js";

const PAGE_SIZE = 20;

/** Loads, lists and deletes the visitor's earlier conversations. */
export class ConversationList {
  #rows = new Map<string, ConversationSummary>();
  /** Where the server's list goes on. Each deletion moves that up. */
  #offset = 0;
  #hasMore = false;
  #state: "loading" | "loaded" | "failed" = "loading";
  /** The conversation whose deletion is being asked about. */
  #doomed?: { id: string; state?: "deleting" | "failed" };
  #client: PageClient;
  #unread: Unread;
  #changed: () => void;

  constructor(client: PageClient, unread: Unread, changed: () => void) {
    this.#client = client;
    this.#unread = unread;
    this.#changed = changed;
    void this.#load();
  }

  view(settings: Settings, openConversation: (conversationId: string) => void): Child[] {
    const { text, locale } = settings;
    const news = this.#unread.elsewhere;
    const load = () => this.#state !== "loading" && this.#load();
    const row = ({ conversationId: id, title, updatedAt }: ConversationSummary) => {
      const asking = this.#doomed?.id === id;
      return h(
        ".entry",
        {},
        h(
          "button.past",
          { onclick: () => openConversation(id), "aria-current": `${id === this.#client.conversationId}` },
          isolated(title || text.newConversation),
          h(
            "span.muted",
            {},
            relativeTime(Math.min(0, Date.parse(updatedAt) - Date.now()) / 1000, locale),
            news.includes(id) && h("span.badge", { part: "badge" }, text.news),
          ),
        ),
        iconButton("trash", text.deleteConversation, () => this.#ask(asking ? undefined : id), {
          "aria-description": title,
          "aria-expanded": `${asking}`,
        }),
        asking && this.#question(id, settings),
      );
    };
    const loaded = this.#state === "loaded";
    return [
      ...[...this.#rows.values()].map(row),
      loaded && !this.#rows.size && !this.#hasMore && h("p.note", {}, text.noHistory),
      loaded && this.#hasMore && linkButton(text.more, load),
      this.#state === "failed" && problemView(text.error, linkButton(text.retry, load)),
    ];
  }

  #question(id: string, { text }: Settings): HTMLElement {
    return h(
      ".card",
      { role: "group", "aria-label": text.deleteQuestion },
      h("p", {}, text.deleteQuestion),
      h(
        ".buttons",
        {},
        h("button.plain", { onclick: () => this.#ask() }, text.cancel),
        h("button.primary", { onclick: () => this.#delete(id) }, text.delete),
      ),
      this.#doomed?.state === "failed" && h("", { role: "alert" }, problemView(text.error)),
    );
  }

  #ask(id?: string): void {
    this.#doomed = id ? { id } : undefined;
    this.#changed();
  }

  async #delete(id: string): Promise<void> {
    const doomed = this.#doomed;
    if (!doomed || doomed.state === "deleting") return;
    doomed.state = "deleting";
    try {
      await this.#client.deleteConversation(id);
      this.#rows.delete(id);
      this.#offset--;
      this.#unread.forget(id);
    } catch {
      doomed.state = "failed";
    }
    this.#changed();
  }

  async #load(): Promise<void> {
    this.#state = "loading";
    try {
      const page = Math.floor(this.#offset / PAGE_SIZE) + 1;
      const { results, nextPage } = await this.#client.request<ConversationPage>(
        `conversations/?page=${page}&pageSize=${PAGE_SIZE}`,
      );
      for (const row of results) this.#rows.set(row.conversationId, row);
      this.#offset = page * PAGE_SIZE;
      this.#hasMore = !!nextPage;
      this.#state = "loaded";
    } catch {
      this.#state = "failed";
    }
    this.#changed();
  }
}
