import type { MasheevError } from "../http.js";
import type { Appearance, ChatMessage, ServerFrame } from "../protocol.js";
import type { Ending } from "./session.js";

/** A message of the visitor's that the server has not stored. */
export interface Unsent {
  clientMessageId: string;
  content: string;
  attachments?: string[];
  /** Set once the server has refused the message. */
  error?: MasheevError;
}

/** Who the visitor is, as the server has just said. */
export interface Visitor {
  signedIn: boolean;
  /** This page knew them as someone else, so nothing of that person's may stay on show. */
  changed: boolean;
  /** Set if the page knew them as signed in, and the server has ended that. */
  ending?: Ending;
  /** Set if they cannot chat until they sign in. */
  refusal?: MasheevError;
  /** Whoever was typing is probably still there, so the draft stays though the visitor has `changed`. */
  keepDraft?: boolean;
  /** Messages that were not sent because of this, to go back into the input. */
  unsent?: string[];
}

type LiveFrames = {
  [Frame in ServerFrame as Exclude<Frame["type"], "ready" | "message" | "error" | "pong">]: Frame;
};

/** A frame's type is also an event, which fires when that happens and not when history is replayed. */
export interface PageEvents extends LiveFrames {
  ready: Appearance;
  message: ChatMessage;
  error: MasheevError;
  /** Every frame, history too: all that an interface needs to draw the conversation. */
  frame: { frame: ServerFrame; live: boolean };
  /** The visitor's own message, before the server has stored it. */
  unsent: Unsent;
  /** Another conversation, or none, is now current. */
  reset: undefined;
  visitor: Visitor;
  /** With `refusal`, the server is there but refuses, as when the inbox is off. The client keeps trying. */
  connection: { online: boolean; refusal?: MasheevError };
}

export type Handler<Value> = (value: Value) => unknown;

/** Calls the handlers of typed events, and passes each event on to its parent. */
export class Emitter<Events> {
  #handlers: { [Name in keyof Events]?: Set<Handler<Events[Name]>> } = {};
  #parent?: Pick<Emitter<Events>, "emit">;

  constructor(parent?: Pick<Emitter<Events>, "emit">) {
    this.#parent = parent;
  }

  /** Adds a handler, and returns a function that removes it. */
  on = <Name extends keyof Events>(name: Name, handler: Handler<Events[Name]>): (() => void) => {
    this.#handlers[name] ??= new Set();
    this.#handlers[name].add(handler);
    return () => this.off(name, handler);
  };

  off = <Name extends keyof Events>(name: Name, handler: Handler<Events[Name]>): void => {
    this.#handlers[name]?.delete(handler);
  };

  hasHandler(name: keyof Events): boolean {
    return !!this.#handlers[name]?.size;
  }

  /** Calls the event's handlers, and returns whether there were any. */
  emit<Name extends keyof Events>(name: Name, value: Events[Name]): boolean {
    const handlers = [...(this.#handlers[name] ?? [])];
    for (const handler of handlers) {
      try {
        handler(value);
      } catch (error) {
        console.error(error);
      }
    }
    return this.#parent?.emit(name, value) || handlers.length > 0;
  }
}
