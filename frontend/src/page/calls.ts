import type { ActionInvoke, ActionResult, ReportProgress } from "../protocol.js";
import { type ClientToolDefinition, runTool, sendable } from "../tools.js";
import type { Letter, Thread } from "./outbox.js";

export interface ToolBox {
  find(name: string): ClientToolDefinition | undefined;
  maxResultBytes(): number | null | undefined;
  /** Offers the call to `on("action:invoke")`, and returns whether anyone listens. */
  delegate(call: ActionInvoke): boolean;
}

/** Runs each call that this page is handed, once. */
export class Calls {
  /** Calls that must not start, because they have already. */
  readonly seen = new Set<string>();
  #open = new Map<string, { thread: Thread; token: string; running: AbortController }>();
  #tools: ToolBox;
  #send: (letter: Letter) => Promise<void>;

  constructor(tools: ToolBox, send: (letter: Letter) => Promise<void>) {
    this.#tools = tools;
    this.#send = send;
  }

  async start(call: ActionInvoke, thread: Thread, token: string): Promise<void> {
    const { invocationId, toolName, args } = call;
    if (this.seen.has(invocationId)) return;
    this.seen.add(invocationId);
    const running = new AbortController();
    this.#open.set(invocationId, { thread, token, running });

    const tool = this.#tools.find(toolName);
    if (!tool?.execute && this.#tools.delegate(call)) return;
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

  async answer(frame: ActionResult | ReportProgress): Promise<void> {
    const call = this.#open.get(frame.invocationId);
    if (!call) return;
    if (frame.type === "action:result") {
      this.#open.delete(frame.invocationId);
      frame = { ...frame, result: sendable(frame.result, this.#tools.maxResultBytes()) };
    }
    // A refusal means that the call has ended some other way, which the conversation shows.
    await this.#send({ frame, thread: call.thread, token: call.token }).catch(() => {});
  }

  /** The server has closed the call. If a result still comes, it is sent, for the record. */
  ended(invocationId: string): void {
    this.seen.add(invocationId);
    this.#open.get(invocationId)?.running.abort();
  }

  /** What to tell the server if the page goes away now. */
  interruptions(): Letter[] {
    return [...this.#open].map(([invocationId, { thread, token }]) => ({
      frame: { type: "action:result", invocationId, interrupted: true },
      thread,
      token,
    }));
  }
}
