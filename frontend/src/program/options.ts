import type { Decision, EarlierMessage, ToolAnswer } from "../protocol.js";
import type { AnyTool, ClientToolDefinition } from "../tools.js";

export interface ProgramOptions {
  /** Where `masheev_django.urls` is included, such as `https://example.com/masheev/`. */
  url: string;
  /** An API key. It acts as a user, so it does not belong in a public page. */
  token: string;
  /** Whether the client runs tools itself. The default is true. */
  autoExecuteTools?: boolean;
  /** How many tools one call may run before it stops the turn and throws. The default is 10. */
  maxToolExecutions?: number;
  /** How often a request is repeated after a temporary failure. The default is 4. */
  retries?: number;
}

export interface TurnOptions {
  /** The inbox's slug. A key belongs to one inbox, so this only makes any other key an error. */
  peerId?: string;
  /** For this turn. A call of one with no implementation is returned as `pendingAction`. */
  clientTools?: AnyTool[];
  /** A JSON Schema or a Zod 4 schema, which shapes the turn's `output`. */
  responseSchema?: ClientToolDefinition["parameters"];
  /** The ids of uploaded files, which go with the last message. */
  attachments?: string[];
  /** Sending the same id again changes nothing. The default is a random one. */
  clientMessageId?: string;
}

export interface InConversation {
  conversationId: string;
}

export interface CreateOptions extends TurnOptions {
  messages?: EarlierMessage[];
}

export interface SendOptions extends TurnOptions, InConversation {
  content: string;
}

export interface ListOptions {
  /** Counts from 1. */
  page?: number;
  /** The default is 20, and the most is 100. */
  pageSize?: number;
}

/** Answers a `pendingAction`. Without `success`, it has succeeded unless there is an `error`. */
export type ProgramToolResult = Omit<ToolAnswer, "success"> & { success?: boolean };

/** Says how a turn goes on. With neither `toolResult` nor `approval`, the latest turn is picked up. */
export interface ResumeOptions extends InConversation {
  /** Not needed: `executionId` names the call. */
  messageId?: string;
  toolResult?: ProgramToolResult;
  approval?: Decision;
}
