import type { PageClient } from "../../page/client.js";
import type { Command } from "../../page/outbox.js";
import type { ChatMessage, Problem } from "../../protocol.js";
import { type MessageItem, Timeline, type ToolItem } from "./timeline.js";

/** What the visitor can do to one row of the conversation. */
export interface ChatActions {
  decide(item: ToolItem, approved: boolean): void;
  rate(item: MessageItem, rating: ChatMessage["rating"]): void;
  resend(item: MessageItem): void;
}

/** Holds the conversation on show, and carries out what the visitor does to it. */
export class Chat {
  timeline = new Timeline();
  online = true;
  /** A refusal that belongs to no message. */
  problem?: Problem;
  #loaded = true;
  #client: PageClient;
  #changed: () => void;

  constructor(client: PageClient, changed: () => void) {
    this.#client = client;
    this.#changed = changed;
    client.on("reset", () => {
      this.timeline = new Timeline();
      this.problem = undefined;
      this.#loaded = !client.conversationId;
    });
    client.on("frame", ({ frame }) => this.timeline.apply(frame));
    client.on("unsent", (message) => {
      this.problem = undefined;
      this.timeline.addUnsent(message);
    });
    client.on("connection", ({ online }) => {
      this.online = online;
      if (online) this.problem = undefined;
    });
    for (const name of ["reset", "frame", "unsent", "connection", "visitor"] as const)
      client.on(name, changed);
  }

  /** Says whether history is being replayed. Nothing is drawn then, so old questions get no buttons. */
  get loading(): boolean {
    return !this.#loaded && !this.timeline.caughtUp;
  }

  readonly actions: ChatActions = {
    decide: ({ id, approval }, approved) => {
      if (!approval) return;
      const { timeline } = this;
      timeline.change(id, { decision: "sent" });
      this.showFailureOf(
        this.#client.postMessage({ type: "approval:decide", approvalId: approval.approvalId, approved }),
        () => timeline.withdrawDecision(id),
      );
    },
    rate: ({ id, rating: before }, rating) => {
      const { timeline } = this;
      timeline.change(id, { rating });
      this.#post("rating", { messageId: id, rating: rating ?? null }, () =>
        timeline.change(id, { rating: before }),
      );
    },
    resend: ({ id, content }) =>
      void this.#client.postMessage({ type: "message", content, clientMessageId: id }),
  };

  command(frame: Command): void {
    this.showFailureOf(this.#client.postMessage(frame));
  }

  askForPerson(requested: boolean): void {
    this.#post("handoff", { requested });
  }

  /** Shows the visitor why, if `request` fails. */
  showFailureOf(request: Promise<unknown>, undo?: () => void): void {
    this.problem = undefined;
    this.#changed();
    request.catch((error) => {
      if (error.code !== "cancelled") this.problem = error;
      undo?.();
      this.#changed();
    });
  }

  #post(action: string, body: object, undo?: () => void): void {
    this.showFailureOf(
      this.#client.request(`conversations/${this.#client.conversationId}/${action}/`, { body }),
      undo,
    );
  }
}
