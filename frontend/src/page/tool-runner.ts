import type { ActionInvoke, ActionResult, ReportProgress } from "../protocol.js";
import { type ClientToolDefinition, runTool, sendableResult, toolAnswer } from "../tools.js";
import { type Navigation, watchNavigation } from "./navigation.js";
import type { ConversationRef, OutboxEntry } from "./outbox.js";

/** Gives access to the tools that the page has declared. */
export interface PageTools {
  find(call: ActionInvoke): ClientToolDefinition | undefined;
  maxResultBytes(): number | null | undefined;
  /** Offers the call to `on("action:invoke")`, and returns whether anyone listens. */
  offerToListeners(call: ActionInvoke): boolean;
}

interface OpenCall {
  conversation: ConversationRef;
  token: string;
  running: AbortController;
  /** Aborts when the call has been answered. */
  answered: AbortController;
  readOnly?: boolean;
  navigation?: Navigation;
  /** The page has begun to leave, which makes the tool's requests fail wherever they have got to. */
  leaving?: boolean;
}

/** What Chrome, Firefox, Safari and axios say of a request that got no answer, though it may have arrived. */
const NO_ANSWER = /^(TypeError: )?(Failed to fetch($| \()|Network ?Error|Load failed)/;

const arrivalAfter = (invocationId: string, conversation: ConversationRef): OutboxEntry => ({
  frame: { type: "arrived", invocationId },
  conversation,
});

/** Runs each call that this page is handed, once. */
export class ToolRunner {
  /** The ids of calls that have started or ended, and so must not start. */
  readonly handled = new Set<string>();
  #open = new Map<string, OpenCall>();
  /** For each call that is changing the page, what the new page is to send. */
  #arrivals = new Set<OutboxEntry>();
  #tools: PageTools;
  #send: (entry: OutboxEntry) => Promise<void>;

  constructor(tools: PageTools, send: (entry: OutboxEntry) => Promise<void>) {
    this.#tools = tools;
    this.#send = send;
  }

  /** Runs a call, unless it has been handled, and sends its result. */
  async start(call: ActionInvoke, conversation: ConversationRef, token: string): Promise<void> {
    const { invocationId, toolName, args } = call;
    if (this.handled.has(invocationId)) return;
    this.handled.add(invocationId);
    const running = new AbortController();
    const answered = new AbortController();
    const tool = this.#tools.find(call);
    const navigation = globalThis.document && watchNavigation();
    const open: OpenCall = { conversation, token, running, answered, readOnly: tool?.readOnly, navigation };
    this.#open.set(invocationId, open);
    const leave = () => {
      open.leaving = true;
    };
    // A tool that navigates and then fails at once means it.
    globalThis.addEventListener?.("beforeunload", () => setTimeout(leave), { signal: answered.signal });
    globalThis.addEventListener?.("pagehide", leave, { signal: answered.signal });

    if (!tool?.execute && this.#tools.offerToListeners(call)) return;
    const result = tool?.execute
      ? await runTool(tool, args, {
          invocationId,
          signal: running.signal,
          onProgress: (text) =>
            void this.answer({ type: "action:progress", invocationId, message: String(text) }),
        })
      : { success: false, error: `This page cannot run ${toolName}.` };
    await this.answer({ type: "action:result", invocationId, result });
  }

  /** Sends a result or a progress note for a call that is open here. */
  async answer(frame: ActionResult | ReportProgress): Promise<void> {
    const call = this.#open.get(frame.invocationId);
    if (!call) return;
    const { conversation, token, navigation } = call;
    if (frame.type === "action:result") {
      this.#open.delete(frame.invocationId);
      call.answered.abort();
      const { success, error = "" } = toolAnswer("", frame.result);
      frame =
        !success && !call.readOnly && (call.leaving || NO_ANSWER.test(error))
          ? { type: "action:result", invocationId: frame.invocationId, interrupted: true }
          : { ...frame, result: sendableResult(frame.result, this.#tools.maxResultBytes()) };
      // The page may be gone before `hasBegun` answers, and the next one must then send both.
      const result = { frame: { ...frame, navigating: true }, conversation, token };
      const arrival = arrivalAfter(frame.invocationId, conversation);
      this.#arrivals.add(result).add(arrival);
      frame.navigating = await navigation?.hasBegun();
      this.#arrivals.delete(result);
      if (!frame.navigating) this.#arrivals.delete(arrival);
      else
        navigation
          ?.ended()
          .then(() => (this.#arrivals.delete(arrival) ? this.#send(arrival) : undefined))
          .catch(() => {});
    }
    // A refusal means that the call has ended some other way, which the conversation shows.
    await this.#send({ frame, conversation, token }).catch(() => {});
  }

  /** Aborts a call that the server has closed. If a result still comes, it is sent, for the record. */
  markEnded(invocationId: string): void {
    this.handled.add(invocationId);
    this.#open.get(invocationId)?.running.abort();
  }

  /** Hands over what the next page must send: that each open call was interrupted, and that it has arrived. */
  forNextPage(): OutboxEntry[] {
    const entries = [...this.#arrivals];
    this.#arrivals.clear();
    for (const [invocationId, { conversation, token }] of this.#open) {
      const frame = { type: "action:result", invocationId, interrupted: true, navigating: true } as const;
      entries.push({ frame, conversation, token }, arrivalAfter(invocationId, conversation));
    }
    return entries;
  }
}
