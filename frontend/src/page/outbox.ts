import { MasheevError, type RequestOptions, request } from "../http.js";
import type {
  ActionResult,
  DecideApproval,
  ReportProgress,
  Retry,
  SendMessage,
  Stop,
  Turn,
  UpdateTools,
} from "../protocol.js";
import { toolAnswer } from "../tools.js";
import { Backoff } from "./backoff.js";
import { isTransient, type Session } from "./session.js";

export type Command =
  SendMessage | ActionResult | ReportProgress | DecideApproval | UpdateTools | Stop | Retry;

/** A conversation, which has no id until its first message is stored. */
export interface Thread {
  id?: string;
}

export interface Letter {
  frame: Command;
  thread: Thread;
  /** Only the session that was handed a call may answer it, even when the page has a newer one. */
  token?: string;
}

interface Queued extends Letter {
  onSocket?: boolean;
  /** It has been on the socket once, and only HTTP acknowledges a repeat. */
  repeat?: boolean;
  done(error?: unknown): void;
}

interface Owner {
  base: URL;
  session: Session;
  sendOnSocket(letter: Letter, token: string): boolean;
  /** A letter went by HTTP. */
  posted(letter: Letter, token: string, turn?: Turn): void;
  /** The server has no such conversation. */
  lost(thread: Thread): void;
  connection(online: boolean): void;
}

const KEEPALIVE_CHARS = 16_000;

/** What the server's acknowledgement or refusal names. Only frames that have one are safe to repeat. */
function refOf(frame: Command): string | undefined {
  if (frame.type === "message") return frame.clientMessageId;
  if (frame.type === "action:result") return frame.invocationId;
  if (frame.type === "approval:decide") return frame.approvalId;
}

function asRequest({ frame, thread }: Letter): [string, RequestOptions] {
  const { type, ...fields } = frame;
  const post = (action: string, body: object): [string, RequestOptions] => [
    `conversations/${thread.id ? `${thread.id}/${action}/` : ""}?wait=0`,
    // A tool's answer must outlive the page that the tool is leaving.
    { body, keepalive: JSON.stringify(body).length < KEEPALIVE_CHARS },
  ];
  switch (frame.type) {
    case "tools:update":
      return ["sessions/current/tools/", { method: "PUT", body: fields }];
    case "message":
      return post(
        "messages",
        thread.id ? fields : { ...fields, messages: [{ role: "user", content: frame.content }] },
      );
    case "action:result":
      return post("resume", {
        toolResult: { ...toolAnswer(frame.invocationId, frame.result), interrupted: frame.interrupted },
      });
    case "action:progress":
      return post("progress", { executionId: frame.invocationId, message: frame.message });
    case "approval:decide":
      return post("resume", { approval: fields });
    default:
      return post(type, {});
  }
}

/** Sends commands in order, and keeps each until the server has taken or refused it. */
export class Outbox {
  letters: Queued[] = [];
  #owner: Owner;
  #backoff = new Backoff();
  #flushing = false;

  constructor(owner: Owner) {
    this.#owner = owner;
  }

  add(letter: Letter): Promise<void> {
    return new Promise((resolve, reject) => {
      this.letters.push({ ...letter, onSocket: false, done: (error) => (error ? reject(error) : resolve()) });
      void this.#flush();
    });
  }

  settle(ref: string | undefined, error?: MasheevError): void {
    const letter = ref && this.letters.find(({ frame }) => refOf(frame) === ref);
    if (letter) this.#remove(letter, error);
  }

  repeatable(): Letter[] {
    return this.letters.filter(({ frame }) => refOf(frame));
  }

  resend(): void {
    for (const letter of this.letters) letter.onSocket = false;
    this.#backoff.reset();
    void this.#flush();
  }

  /** Gives up on everything but tools' answers, which carry their own session. */
  cancel(): void {
    const error = new MasheevError({ code: "cancelled", message: "It was not sent." });
    for (const letter of this.letters) if (!letter.token) this.#remove(letter, error);
    this.#backoff.reset();
  }

  #remove(letter: Queued, error?: unknown): void {
    this.letters = this.letters.filter((other) => other !== letter);
    letter.done(error);
  }

  async #flush(): Promise<void> {
    if (this.#flushing) return;
    this.#flushing = true;
    const next = () => this.letters.find((letter) => !letter.onSocket);
    for (let letter = next(); letter; letter = next()) {
      try {
        await this.#send(letter);
        this.#backoff.reset();
      } catch (caught) {
        const error = caught as MasheevError;
        const { frame, thread, token } = letter;
        // The message then starts a new conversation.
        const lost = error.code === "unknown_conversation" && frame.type === "message";
        if (lost && thread.id) this.#owner.lost(thread);
        if (error.code === "network") this.#owner.connection(false);
        if (lost || isTransient(error) || (token && error.status > 428)) await this.#backoff.wait();
        else this.#remove(letter, error);
      }
    }
    this.#flushing = false;
  }

  async #send(letter: Queued): Promise<void> {
    const { base, session } = this.#owner;
    const { frame, thread } = letter;
    const token = letter.token ?? (await session.open()).token;
    if (!this.letters.includes(letter)) return;
    // The socket does not say whether it took new tools, so they go by HTTP.
    const tools = frame.type === "tools:update";
    if (!tools && !letter.repeat && this.#owner.sendOnSocket(letter, token)) {
      letter.onSocket = letter.repeat = true;
      if (refOf(frame)) return;
    } else if (tools || thread.id || frame.type === "message") {
      const [path, options] = asRequest(letter);
      const turn = await (letter.token
        ? request<Turn | undefined>(base, path, { ...options, token })
        : session.request<Turn | undefined>(path, options));
      this.#owner.posted(letter, token, turn);
    }
    this.#remove(letter);
  }
}
