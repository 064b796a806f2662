import type { DraftFiles } from "../../attachments/host.js";
import type { PageClient } from "../../page/client.js";
import type { Command } from "../../page/outbox.js";
import type { ChatMessage, Page, Problem } from "../../protocol.js";
import { type MessageItem, type Replaceable, Timeline, type ToolItem } from "./timeline.js";

/** What the visitor can do to one row of the conversation. */
export interface ChatActions {
  decide(item: ToolItem, approved: boolean): void;
  withdraw(item: ToolItem): void;
  rate(item: MessageItem, rating: ChatMessage["rating"]): void;
  comment(messageId: string, text: string): void;
  resend(item: MessageItem): void;
  /** Moves a refused message back into the input. */
  edit(item: MessageItem): void;
  send(content: string): void;
  regenerate(turn: Replaceable): void;
  /** Moves a turn's question into the input, from where it replaces that turn. */
  startEditing(turn: Replaceable): void;
  withFiles: ChatHandlers["withFiles"];
}

interface ChatHandlers {
  changed(): void;
  send(content: string): void;
  returnToInput(content: string): void;
  /** Puts text in the input in place of what is there, and returns that. */
  swapInput(content: string): string;
  page(): Page | undefined;
  /** Runs `send`, but only after the visitor has agreed if the page knows that they must. */
  withConsent(send: (consented: boolean) => void): void;
  /** The operator has asked for consent since this page was loaded. */
  requireConsent(): void;
  /** Runs `action` once attachments.js has loaded. */
  withFiles(action: (files: DraftFiles) => void): void;
}

const FAILURE_SHOWN_MS = 10_000;

/** Is the same for each try, so that a turn is replaced only once. */
const replacementId = ({ turnId }: { turnId: string }) => `for-${turnId}`;

/** Holds the conversation on show, and carries out what the visitor does to it. */
export class Chat {
  timeline = new Timeline();
  online = true;
  /** A refusal that belongs to no message. */
  problem?: Problem;
  /** Why the conversation cannot be followed, if that is not the connection's fault. */
  refusal?: Problem;
  /** The turn whose question is in the input, and the draft that it displaced. */
  editing?: { turnId: string; draft: string };
  #loaded = true;
  #client: PageClient;
  #handlers: ChatHandlers;

  constructor(client: PageClient, handlers: ChatHandlers) {
    this.#client = client;
    this.#handlers = handlers;
    client.on("reset", () => {
      this.timeline = new Timeline();
      this.problem = this.editing = undefined;
      this.#loaded = !client.conversationId;
    });
    client.on("frame", ({ frame }) => {
      this.timeline.apply(frame);
      if (!this.editing) return;
      if (frame.type === "message" && frame.message.clientMessageId === replacementId(this.editing))
        this.stopEditing();
      // The conversation has moved on, so what was typed becomes a new message.
      else if (!this.timeline.replaceable) this.editing = undefined;
    });
    client.on("unsent", (message) => {
      this.problem = undefined;
      this.timeline.addUnsent(message);
      if (message.error?.code !== "consent_required") return;
      handlers.requireConsent();
      const refused = this.timeline.items.find(({ id }) => id === message.clientMessageId);
      if (refused) this.actions.edit(refused as MessageItem);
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
      timeline.change(id, { rating, comment: {} });
      this.command({ type: "rating", messageId: id, rating: rating ?? null }, () =>
        timeline.change(id, { rating: before }),
      );
    },
    comment: (id, text) => {
      const { timeline } = this;
      timeline.change(id, { comment: { sent: true } });
      this.command(
        { type: "rating", messageId: id, rating: timeline.ratingOf(id) ?? null, comment: text },
        () => timeline.change(id, { comment: { text } }),
      );
    },
    resend: ({ id, content, attachments }) =>
      this.#handlers.withConsent((consented) =>
        this.#client.postMessage({
          type: "message",
          content,
          attachments: attachments as string[],
          clientMessageId: id,
          consented,
          page: this.#handlers.page(),
        }),
      ),
    edit: ({ id, content, attachments }) => {
      if (attachments?.length) this.actions.withFiles((files) => files.restore(attachments));
      this.#client.discardMessage(id);
      this.timeline.removeUnsent(id);
      this.#handlers.returnToInput(content);
    },
    send: (content) => this.#handlers.send(content),
    withFiles: (action) => this.#handlers.withFiles(action),
    regenerate: (turn) => {
      this.stopEditing();
      this.regenerate(turn);
    },
    startEditing: ({ turnId, question }) => {
      this.editing ??= { turnId, draft: this.#handlers.swapInput(question) };
    },
  };

  /** Has a turn answered again. With `content`, that replaces its question, on the page that is open now. */
  regenerate(turn: { turnId: string }, content?: string): void {
    const page = content ? this.#handlers.page() : undefined;
    this.#handlers.withConsent((consented) =>
      this.command({
        type: "regenerate",
        turnId: turn.turnId,
        clientMessageId: replacementId(turn),
        content,
        page,
        consented,
      }),
    );
  }

  retry(): void {
    this.#handlers.withConsent((consented) => this.command({ type: "retry", consented }));
  }

  stopEditing = (): void => {
    if (this.editing) this.#handlers.swapInput(this.editing.draft);
    this.editing = undefined;
  };

  /** Sends a command, which waits while the page is offline. If it is refused, says why for a while. */
  command(frame: Command, undo?: () => void): void {
    const { changed } = this.#handlers;
    this.problem = undefined;
    changed();
    this.#client.postMessage(frame).catch((error) => {
      undo?.();
      if (error.code === "consent_required") this.#handlers.requireConsent();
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
