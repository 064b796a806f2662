import { MasheevError, type RequestOptions, request } from "../http.js";
import type {
  ActionResult,
  Arrival,
  DecideApproval,
  HandoffRequest,
  Problem,
  Rating,
  Regeneration,
  ReportProgress,
  RetryRequest,
  SendMessage,
  Stop,
  Turn,
  UpdateTools,
  Withdrawal,
} from "../protocol.js";
import { toolAnswer } from "../tools.js";
import { Backoff } from "./backoff.js";
import { isTransient, type Session } from "./session.js";

/** What a page can send: a frame of the socket's, or the body of the endpoint that `type` names. */
export type Command =
  | SendMessage
  | ActionResult
  | ReportProgress
  | DecideApproval
  | UpdateTools
  | Stop
  | ({ type: "retry" } & RetryRequest)
  | ({ type: "arrived" } & Arrival)
  | ({ type: "rating" } & Rating)
  | ({ type: "handoff" } & HandoffRequest)
  | ({ type: "regenerate" } & Regeneration)
  | ({ type: "withdraw" } & Withdrawal);

/** Refers to a conversation, which has no id until its first message is stored. */
export interface ConversationRef {
  id?: string;
}

/** A command that waits to be sent, with where it goes. */
export interface OutboxEntry {
  frame: Command;
  conversation: ConversationRef;
  /** Only the session that was handed a call may answer it, even when the page has a newer one. */
  token?: string;
  /** Why the server refused it. Such a message is kept, but sent again only if the visitor asks. */
  error?: Problem;
}

interface QueuedEntry extends OutboxEntry {
  onSocket?: boolean;
  /** It has been on the socket once, and only HTTP acknowledges a repeat. */
  wasOnSocket?: boolean;
  done(error?: unknown): void;
}

interface OutboxOptions {
  base: URL;
  session: Session;
  sendOnSocket(entry: OutboxEntry, token: string): boolean;
  /** Called when an entry has gone by HTTP. */
  onPosted(entry: OutboxEntry, token: string, turn?: Turn): void;
  /** Called when the server has no such conversation. */
  onUnknownConversation(conversation: ConversationRef): void;
  onConnectionChange(online: boolean): void;
}

const KEEPALIVE_CHARS = 16_000;
const LEADS_TO_CALLS: Command["type"][] = [
  "message",
  "action:result",
  "arrived",
  "approval:decide",
  "retry",
  "regenerate",
  "withdraw",
];
// The socket does not say whether it took new tools or a retry, and has no frames for the rest.
const HTTP_ONLY: Command["type"][] = [
  "tools:update",
  "retry",
  "arrived",
  "rating",
  "handoff",
  "withdraw",
  "regenerate",
];

/** Gives the id that the server acknowledges or refuses a frame by. Only such a frame may be repeated. */
function refOf(frame: Command): string | undefined {
  if (frame.type === "message") return frame.clientMessageId;
  if (frame.type === "action:result") return frame.invocationId;
  if (frame.type === "approval:decide") return frame.approvalId;
}

/** Gives the HTTP request that does the same as an entry's frame. */
function asRequest({ frame, conversation }: OutboxEntry): [string, RequestOptions] {
  const { type, ...fields } = frame;
  const post = (action: string, body: object): [string, RequestOptions] => [
    `conversations/${conversation.id ? `${conversation.id}/${action}/` : ""}?wait=0`,
    // A tool's answer must outlive the page that the tool is leaving.
    { body, keepalive: JSON.stringify(body).length < KEEPALIVE_CHARS },
  ];
  switch (frame.type) {
    case "tools:update":
      return ["sessions/current/tools/", { method: "PUT", body: fields }];
    case "message":
      return post(
        "messages",
        conversation.id ? fields : { ...fields, messages: [{ role: "user", content: frame.content }] },
      );
    case "action:result": {
      const { invocationId, result, interrupted, navigating } = frame;
      return post("resume", { toolResult: { ...toolAnswer(invocationId, result), interrupted, navigating } });
    }
    case "action:progress":
      return post("progress", { executionId: frame.invocationId, message: frame.message });
    case "approval:decide":
      return post("resume", { approval: fields });
    default:
      return post(type, fields);
  }
}

/** Sends commands in order, and keeps each until the server has taken or refused it. */
export class Outbox {
  entries: QueuedEntry[] = [];
  /** What the latest `cancel` failed its entries with. */
  cancelledWith?: MasheevError;
  #options: OutboxOptions;
  #backoff = new Backoff();
  #flushing = false;

  constructor(options: OutboxOptions) {
    this.#options = options;
  }

  /** Queues an entry, and resolves when the server has taken it. */
  add(entry: OutboxEntry): Promise<void> {
    return new Promise((resolve, reject) => {
      this.entries.push({ ...entry, onSocket: false, done: (error) => (error ? reject(error) : resolve()) });
      void this.#flush();
    });
  }

  /** Removes the entry that the server has taken, or refused with `error`. */
  acknowledge(ref: string | undefined, error?: MasheevError): void {
    const entry = ref && this.entries.find(({ frame }) => refOf(frame) === ref);
    if (entry) this.#remove(entry, error);
  }

  /** Lists the entries that are safe to send again. */
  repeatable(): OutboxEntry[] {
    return this.entries.filter(
      ({ frame }) =>
        refOf(frame) || frame.type === "arrived" || frame.type === "rating" || frame.type === "withdraw",
    );
  }

  /** Sends every entry again, now. */
  resend(): void {
    for (const entry of this.entries) entry.onSocket = false;
    this.#backoff.reset();
    void this.#flush();
  }

  /** Drops every entry but tools' answers, which carry their own session. */
  cancel(error = new MasheevError({ code: "cancelled", message: "It was not sent." })): void {
    this.cancelledWith = error;
    for (const entry of this.entries) if (!entry.token) this.#remove(entry, error);
    this.#backoff.reset();
  }

  #remove(entry: QueuedEntry, error?: unknown): void {
    this.entries = this.entries.filter((other) => other !== entry);
    entry.done(error);
  }

  async #flush(): Promise<void> {
    if (this.#flushing) return;
    this.#flushing = true;
    const next = () => this.entries.find((entry) => !entry.onSocket);
    for (let entry = next(); entry; entry = next()) {
      try {
        await this.#send(entry);
        this.#backoff.reset();
      } catch (caught) {
        const error = caught as MasheevError;
        const { frame, conversation, token } = entry;
        // The message then starts a new conversation.
        const unknown = error.code === "unknown_conversation" && frame.type === "message";
        if (unknown && conversation.id) this.#options.onUnknownConversation(conversation);
        if (error.code === "network") this.#options.onConnectionChange(false);
        if (unknown || isTransient(error) || (token && error.status > 428)) await this.#backoff.wait();
        else this.#remove(entry, error);
      }
    }
    this.#flushing = false;
  }

  async #send(entry: QueuedEntry): Promise<void> {
    const { base, session } = this.#options;
    const { frame, conversation } = entry;
    const token = entry.token ?? (await session.open()).token;
    if (session.current?.exchangeCookies && LEADS_TO_CALLS.includes(frame.type)) {
      await session.exchangeCookies().catch((error) => {
        if (error.code === "session_ended") throw error;
        console.warn(error);
      });
    }
    if (!this.entries.includes(entry)) return;
    // A socket may close with its page, and a later request could overtake it.
    const suitsSocket = !HTTP_ONLY.includes(frame.type) && !(frame as ActionResult).navigating;
    if (suitsSocket && !entry.wasOnSocket && this.#options.sendOnSocket(entry, token)) {
      entry.onSocket = entry.wasOnSocket = true;
      if (refOf(frame)) return;
    } else if (conversation.id || frame.type === "tools:update" || frame.type === "message") {
      const [path, options] = asRequest(entry);
      const turn = await (entry.token
        ? request<Turn | undefined>(base, path, { ...options, token })
        : session.request<Turn | undefined>(path, options));
      this.#options.onPosted(entry, token, turn);
    }
    this.#remove(entry);
  }
}
