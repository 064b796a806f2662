import type { PageClient } from "../../page/client.js";
import type { ConversationPage, ConversationSummary } from "../../protocol.js";
import { type Child, h, isolated } from "../base/dom.js";
import { relativeTime } from "../base/format.js";
import type { Settings } from "../base/options.js";
import { problemView } from "./item-view.js";

/** Loads and lists the visitor's earlier conversations. */
export class ConversationList {
  #rows: ConversationSummary[] = [];
  #nextPage?: number = 1;
  #state: "loading" | "loaded" | "failed" = "loading";
  #client: PageClient;
  #redraw: () => void;

  constructor(client: PageClient, redraw: () => void) {
    this.#client = client;
    this.#redraw = redraw;
    void this.#load();
  }

  view({ text, locale }: Settings, openConversation: (conversationId: string) => void): Child[] {
    const load = () => this.#state !== "loading" && this.#load();
    const row = ({ conversationId, title, updatedAt }: ConversationSummary) =>
      h(
        "button.past",
        {
          onclick: () => openConversation(conversationId),
          "aria-current": `${conversationId === this.#client.conversationId}`,
        },
        isolated(title || text.newConversation),
        h("span.muted", {}, relativeTime(Math.min(0, Date.parse(updatedAt) - Date.now()) / 1000, locale)),
      );
    const loaded = this.#state === "loaded";
    return [
      ...this.#rows.map(row),
      loaded && !this.#rows.length && h("p.note", {}, text.noHistory),
      loaded && !!this.#nextPage && h("button.link", { onclick: load }, text.more),
      this.#state === "failed" && problemView(text.error, text.retry, load),
    ];
  }

  async #load(): Promise<void> {
    this.#state = "loading";
    try {
      const page = await this.#client.request<ConversationPage>(`conversations/?page=${this.#nextPage}`);
      this.#rows.push(...page.results);
      this.#nextPage = page.nextPage;
      this.#state = "loaded";
    } catch {
      this.#state = "failed";
    }
    this.#redraw();
  }
}
