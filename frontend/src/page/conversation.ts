import { MasheevError } from "../http.js";
import type { Page, ServerFrame, Turn } from "../protocol.js";
import type { Emitter, PageEvents } from "./events.js";
import { EventFeed } from "./feed.js";
import { type ConversationRef, Outbox, type OutboxEntry } from "./outbox.js";
import { isTransient, type Session } from "./session.js";
import { type PageTools, ToolRunner } from "./tool-runner.js";

interface ConversationOptions {
  base: URL;
  session: Session;
  events: Emitter<PageEvents>;
  tools: PageTools;
  page?(): Page | undefined;
  saveId(conversationId: string | undefined): void;
}

/** Joins what is sent and what is received, for whichever conversation is current. */
export class Conversation {
  current: ConversationRef = {};
  feed?: EventFeed;
  readonly outbox: Outbox;
  readonly toolRunner: ToolRunner;
  /** The messages that the server has refused, by `clientMessageId`. */
  readonly refused = new Map<string | undefined, OutboxEntry>();
  #options: ConversationOptions;
  #liveAfter?: number;
  #online = true;
  #refusal?: MasheevError;
  #closed = false;
  #ownMessages = new Set<string | undefined>();

  constructor(options: ConversationOptions) {
    this.#options = options;
    this.outbox = new Outbox({
      ...options,
      sendOnSocket: ({ frame, conversation }, token) =>
        conversation === this.current && !!this.feed?.send(frame, token),
      onPosted: (entry, token, turn) => this.#afterPost(entry, token, turn),
      onUnknownConversation: (conversation) => this.#dropId(conversation),
      onConnectionChange: (online) => this.#setOnline(online),
    });
    this.toolRunner = new ToolRunner(options.tools, (entry) => this.send(entry));
  }

  /** Makes a conversation current. With an id, its history is replayed. */
  switchTo(conversation: ConversationRef): void {
    this.current = conversation;
    this.#follow();
    this.#options.events.emit("reset", undefined);
    for (const [id, entry] of this.refused) {
      if (entry.conversation.id || entry.conversation === conversation) this.#showUnsent(entry);
      else this.refused.delete(id); // its conversation never began, and cannot be opened again
    }
    for (const entry of this.outbox.entries) this.#showUnsent(entry);
  }

  /** Sends a command. A message is shown as unsent until the server has it. */
  async send(entry: OutboxEntry): Promise<void> {
    const { frame } = entry;
    if (frame.type === "action:result") this.toolRunner.handled.add(frame.invocationId);
    if (frame.type === "arrived") frame.page = this.#options.page?.();
    if (frame.type === "message") {
      this.#ownMessages.add(frame.clientMessageId);
      this.refused.delete(frame.clientMessageId);
    }
    this.#showUnsent(entry);
    try {
      await this.outbox.add(entry);
    } catch (caught) {
      const error = caught as MasheevError;
      if (error.code !== "cancelled" && error !== this.outbox.cancelledWith)
        this.keepRefused({ ...entry, error });
      throw error;
    }
  }

  /** Shows a message with its error, until it is sent again or discarded. */
  keepRefused(entry: OutboxEntry): void {
    if (entry.frame.type !== "message") return;
    this.refused.set(entry.frame.clientMessageId, entry);
    this.#showUnsent(entry);
  }

  close(): void {
    this.#closed = true;
    this.feed?.close();
    this.outbox.cancel();
  }

  #showUnsent({ frame, conversation, error: problem }: OutboxEntry): void {
    const isCurrent = conversation.id ? conversation.id === this.current.id : conversation === this.current;
    if (frame.type === "message" && isCurrent) {
      const { clientMessageId = "", content, attachments } = frame;
      const error = problem && (problem instanceof MasheevError ? problem : new MasheevError(problem));
      this.#options.events.emit("unsent", { clientMessageId, content, attachments, error });
    }
  }

  /** Replaces the feed with one for the current conversation. */
  #follow(): void {
    const conversation = this.current;
    this.feed?.close();
    this.feed = this.#liveAfter = undefined;
    if (this.#closed) return;
    this.#options.saveId(conversation.id);
    if (!conversation.id) {
      // Nothing is left that would notice the connection coming back.
      if (!this.outbox.entries.length) this.#setOnline(true);
      return;
    }
    this.feed = new EventFeed(conversation.id, {
      ...this.#options,
      onFrame: (frame, token) => this.#receive(frame, token),
      onConnectionChange: (online, error) => this.#setOnline(online, error),
      onSocketClosed: () => this.outbox.resend(),
      onUnknownConversation: () => this.#dropId(conversation),
    });
  }

  /** Forgets an id that the server does not know, so that the next message starts a conversation. */
  #dropId(conversation: ConversationRef): void {
    conversation.id = undefined;
    if (conversation === this.current) this.switchTo(conversation);
  }

  #setOnline(online: boolean, error?: MasheevError): void {
    const refusal = error && error.status >= 400 && error.status < 500 ? error : undefined;
    if (online === this.#online && refusal?.code === this.#refusal?.code) return;
    this.#online = online;
    this.#refusal = refusal;
    this.#options.events.emit("connection", { online, refusal });
    if (online) this.outbox.resend();
  }

  #afterPost({ conversation }: OutboxEntry, token: string, turn?: Turn): void {
    this.#setOnline(true);
    this.feed?.checkNow();
    if (turn?.conversationId && !conversation.id) {
      conversation.id = turn.conversationId;
      if (conversation === this.current) this.#follow();
    }
    // An earlier page's session can be handed the next call too, and then no feed brings it.
    if (turn?.pendingAction) {
      const { executionId: invocationId, ...call } = turn.pendingAction;
      void this.toolRunner.start({ type: "action:invoke", invocationId, ...call }, conversation, token);
    }
  }

  /** Passes a frame on to the outbox, the tool runner and the page's listeners. */
  #receive(frame: ServerFrame, token: string): void {
    const { events } = this.#options;
    const seq = ("seq" in frame && frame.seq) || Infinity;
    if (frame.type === "pong") return;
    if (frame.type === "error") {
      const error = new MasheevError(frame);
      // After these the socket closes, and its commands go to a new session or conversation.
      if (isTransient(error) || ["unknown_conversation", "sign_in_required"].includes(error.code)) return;
      if (frame.ref) this.outbox.acknowledge(frame.ref, error);
      else events.emit("error", error);
      return;
    }
    // The server had one of the commands already, and does not say which.
    if (frame.type === "turn" && !frame.seq) {
      this.outbox.resend();
      return;
    }
    if (frame.type === "ready") this.#liveAfter ??= frame.seq;
    if (frame.type === "message") {
      const { clientMessageId } = frame.message;
      // What this page has just said is news, and so is all that follows, even if the feed opened later.
      if (this.#ownMessages.delete(clientMessageId))
        this.#liveAfter = Math.min(this.#liveAfter ?? 0, seq - 1);
      this.outbox.acknowledge(clientMessageId);
    }
    if (frame.type === "approval:decided") this.outbox.acknowledge(frame.approvalId);
    if (frame.type === "action:done") {
      this.toolRunner.markEnded(frame.invocationId);
      this.outbox.acknowledge(frame.invocationId);
    }

    const live = seq > (this.#liveAfter ?? 0);
    events.emit("frame", { frame, live });
    if (frame.type === "action:invoke") void this.toolRunner.start(frame, this.current, token);
    else if (live && frame.type === "message") events.emit("message", frame.message);
    else if (live && frame.type !== "ready") events.emit(frame.type, frame as never);
    if (live && frame.type === "action:done") {
      for (const [name, detail] of Object.entries(frame.events ?? {})) {
        globalThis.document?.body.dispatchEvent(new CustomEvent(name, { detail, bubbles: true }));
      }
    }
  }
}
