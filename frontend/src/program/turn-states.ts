import type { Turn } from "../protocol.js";
import type { ClientToolDefinition, StandardSchema } from "../tools.js";
import type { SessionHolder } from "./connection.js";

/** What a turn needs in order to go on after a pause or a failure. */
export interface TurnState extends SessionHolder {
  tools?: ClientToolDefinition[];
  schema?: Partial<StandardSchema<unknown>>;
}

const FAILED_TURNS_KEPT = 100;

/** Remembers, by conversation, the state of every open turn, and of the latest failed ones for `retry`. */
export class TurnStates {
  #open = new Map<string, TurnState>();
  #failed = new Map<string, TurnState>();

  get(conversationId: string): TurnState {
    return this.#open.get(conversationId) ?? this.#failed.get(conversationId) ?? {};
  }

  /** Keeps or drops a turn's state, as its status demands. */
  update({ conversationId, status }: Turn, state: TurnState): void {
    this.forget(conversationId);
    if (status === "error") {
      this.#failed.set(conversationId, state);
      const [oldest = ""] = this.#failed.keys();
      if (this.#failed.size > FAILED_TURNS_KEPT) this.#failed.delete(oldest);
    } else if (status !== "done" && status !== "stopped") {
      this.#open.set(conversationId, state);
    }
  }

  forget(conversationId: string): void {
    this.#open.delete(conversationId);
    this.#failed.delete(conversationId);
  }
}
