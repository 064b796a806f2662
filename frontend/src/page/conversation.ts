import { MasheevError } from "../http.js";
import type { ServerFrame, Turn } from "../protocol.js";
import { Calls, type ToolBox } from "./calls.js";
import type { Emitter, PageEvents } from "./events.js";
import { Feed } from "./feed.js";
import { type Letter, Outbox, type Thread } from "./outbox.js";
import { isTransient, type Session } from "./session.js";

interface Owner {
  base: URL;
  session: Session;
  events: Emitter<PageEvents>;
  tools: ToolBox;
  remember(conversationId: string | undefined): void;
  /** The visitor may no longer follow any conversation. */
  refused(error: MasheevError): void;
}

/** Joins what is sent and what is received, for whichever conversation is current. */
export class Conversation {
  thread: Thread = {};
  feed?: Feed;
  readonly outbox: Outbox;
  readonly calls: Calls;
  #owner: Owner;
  #liveAfter?: number;
  #online = true;
  #closed = false;
  #ownMessages = new Set<string | undefined>();

  constructor(owner: Owner) {
    this.#owner = owner;
    this.outbox = new Outbox({
      ...owner,
      sendOnSocket: ({ frame, thread }, token) => thread === this.thread && !!this.feed?.send(frame, token),
      posted: (letter, token, turn) => this.#posted(letter, token, turn),
      lost: (thread) => this.#lost(thread),
      connection: (online) => this.#connection(online),
    });
    this.calls = new Calls(owner.tools, (letter) => this.outbox.add(letter));
  }

  /** Makes `thread` current. With an id, its history is replayed. */
  switchTo(thread: Thread): void {
    this.thread = thread;
    this.#follow();
    this.#owner.events.emit("reset", undefined);
    for (const letter of this.outbox.letters) this.#showUnsent(letter);
  }

  async send(letter: Letter): Promise<void> {
    const { frame } = letter;
    if (frame.type === "action:result") this.calls.seen.add(frame.invocationId);
    if (frame.type === "message") this.#ownMessages.add(frame.clientMessageId);
    this.#showUnsent(letter);
    try {
      await this.outbox.add(letter);
    } catch (error) {
      this.#showUnsent(letter, error as MasheevError);
      throw error;
    }
  }

  close(): void {
    this.#closed = true;
    this.feed?.close();
    this.outbox.cancel();
  }

  #showUnsent({ frame, thread }: Letter, error?: MasheevError): void {
    if (frame.type === "message" && thread === this.thread && error?.code !== "cancelled") {
      const { clientMessageId = "", content } = frame;
      this.#owner.events.emit("unsent", { clientMessageId, content, error });
    }
  }

  #follow(): void {
    const { thread } = this;
    this.feed?.close();
    this.feed = this.#liveAfter = undefined;
    if (this.#closed) return;
    this.#owner.remember(thread.id);
    if (!thread.id) return;
    this.feed = new Feed(thread.id, {
      ...this.#owner,
      receive: (frame, token) => this.#receive(frame, token),
      connection: (online) => this.#connection(online),
      dropped: () => this.outbox.resend(),
      lost: () => this.#lost(thread),
    });
  }

  #lost(thread: Thread): void {
    thread.id = undefined;
    if (thread === this.thread) this.switchTo(thread);
  }

  #connection(online: boolean): void {
    if (online === this.#online) return;
    this.#online = online;
    this.#owner.events.emit("connection", { online });
    if (online) this.outbox.resend();
  }

  #posted({ thread }: Letter, token: string, turn?: Turn): void {
    this.#connection(true);
    this.feed?.wake();
    if (turn?.conversationId && !thread.id) {
      thread.id = turn.conversationId;
      if (thread === this.thread) this.#follow();
    }
    // An earlier page's session can be handed the next call too, and then no feed brings it.
    if (turn?.pendingAction) {
      const { executionId: invocationId, toolName, args } = turn.pendingAction;
      void this.calls.start({ type: "action:invoke", invocationId, toolName, args }, thread, token);
    }
  }

  #receive(frame: ServerFrame, token: string): void {
    const { events } = this.#owner;
    const seq = ("seq" in frame && frame.seq) || Infinity;
    if (frame.type === "pong") return;
    if (frame.type === "error") {
      const error = new MasheevError(frame);
      // After these the socket closes, and its letters go to a new session or conversation.
      if (isTransient(error) || error.code === "unknown_conversation") return;
      if (frame.ref) this.outbox.settle(frame.ref, error);
      else events.emit("error", error);
      return;
    }
    // The server had one of the letters already, and does not say which.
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
      this.outbox.settle(clientMessageId);
    }
    if (frame.type === "approval:decided") this.outbox.settle(frame.approvalId);
    if (frame.type === "action:done") {
      this.calls.ended(frame.invocationId);
      this.outbox.settle(frame.invocationId);
    }

    const live = seq > (this.#liveAfter ?? 0);
    events.emit("frame", { frame, live });
    if (frame.type === "action:invoke") void this.calls.start(frame, this.thread, token);
    else if (live && frame.type === "message") events.emit("message", frame.message);
    else if (live && frame.type !== "ready") events.emit(frame.type, frame as never);
    if (live && frame.type === "action:done") {
      for (const [name, detail] of Object.entries(frame.events ?? {})) {
        globalThis.document?.body.dispatchEvent(new CustomEvent(name, { detail, bubbles: true }));
      }
    }
  }
}
