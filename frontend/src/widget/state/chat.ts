import type { PageClient } from "../../page/client.js";
import type { Command } from "../../page/outbox.js";
import type { ChatMessage, Problem } from "../../protocol.js";
import { type MessageItem, Timeline, type ToolItem } from "./timeline.js";

/** What the visitor can do to one row of the conversation. */
export interface ChatActions {
  decide(item: ToolItem, approved: boolean): void;
  withdraw(item: ToolItem): void;
  rate(item: MessageItem, rating: ChatMessage["rating"]): void;
  resend(item: MessageItem): void;
  /** Moves a refused message back into the input. */
  edit(item: MessageItem): void;
  send(content: string): void;
}

interface ChatHandlers {
  changed(): void;
  send(content: string): void;
  returnToInput(content: string): void;
}

const FAILURE_SHOWN_MS = 10_000;

/** Holds the conversation on show, and carries out what the visitor does to it. */
export class Chat {
  timeline = new Timeline();
  online = true;
  /** A refusal that belongs to no message. */
  problem?: Problem;
  /** Why the conversation cannot be followed, if that is not the connection's fault. */
  refusal?: Problem;
  #loaded = true;
  #client: PageClient;
  #handlers: ChatHandlers;

  constructor(client: PageClient, handlers: ChatHandlers) {
    this.#client = client;
    this.#handlers = handlers;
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
    client.on("connection", ({ online, refusal }) => {
      this.online = online;
      this.refusal = refusal;
      if (online) this.problem = undefined;
    });
    for (const name of ["reset", "frame", "unsent", "connection", "visitor"] as const)
      client.on(name, handlers.changed);
  }

  /** Says whether history is being replayed. Nothing is drawn then, so old questions get no buttons. */
  get loading(): boolean {
    return !this.#loaded && !this.timeline.caughtUp;
  }

  readonly actions: ChatActions = {
    decide: ({ id, approval }, approved) =>
      approval && this.#settle(id, { type: "approval:decide", approvalId: approval.approvalId, approved }),
    withdraw: ({ id, approval }) =>
      approval && this.#settle(id, { type: "withdraw", approvalId: approval.approvalId }),
    rate: ({ id, rating: before }, rating) => {
      const { timeline } = this;
      timeline.change(id, { rating });
      this.command({ type: "rating", messageId: id, rating: rating ?? null }, () =>
        timeline.change(id, { rating: before }),
      );
    },
    resend: ({ id, content }) =>
      void this.#client.postMessage({ type: "message", content, clientMessageId: id }),
    edit: ({ id, content }) => {
      this.#client.discardMessage(id);
      this.timeline.removeUnsent(id);
      this.#handlers.returnToInput(content);
    },
    send: (content) => this.#handlers.send(content),
  };

  /** Sends a command, which waits while the page is offline. If it is refused, says why for a while. */
  command(frame: Command, undo?: () => void): void {
    const { changed } = this.#handlers;
    this.problem = undefined;
    changed();
    this.#client.postMessage(frame).catch((error) => {
      undo?.();
      changed();
      // After a 401 the `visitor` event has said it.
      if (error.code === "cancelled" || error.status === 401) return;
      this.problem = error;
      setTimeout(() => {
        if (this.problem === error) this.problem = undefined;
        changed();
      }, FAILURE_SHOWN_MS);
    });
  }

  /** Sends what closes a call's approval, and takes its buttons away meanwhile. */
  #settle(callId: string, frame: Command): void {
    const { timeline } = this;
    timeline.change(callId, { decision: "sent" });
    this.command(frame, () => timeline.withdrawDecision(callId));
  }
}
