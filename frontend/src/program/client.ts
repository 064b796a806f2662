import { formWith } from "../http.js";
import type { ConversationPage, Decision, Transcript, Turn, UploadedFile } from "../protocol.js";
import { describeTool, normalizeTool, runTool, sendableResult, toolAnswer } from "../tools.js";
import { Connection, fail, type Method, pause } from "./connection.js";
import type {
  CreateOptions,
  InConversation,
  ListOptions,
  ProgramOptions,
  ProgramToolResult,
  ResumeOptions,
  SendOptions,
} from "./options.js";
import { type TurnState, TurnStates } from "./turn-states.js";

const NOT_RUN = "The tool was not run, because the program has reached its limit of tool calls.";

function checkedId(conversationId: string): string {
  const id = String(conversationId).trim().toLowerCase();
  return /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/.test(id)
    ? id
    : fail("invalid_request", `"${id.slice(0, 60)}" is not a conversationId.`);
}

const pathOf = (conversationId: string, action = "") =>
  `conversations/${checkedId(conversationId)}/${action}`;

const filePath = (id: string) => `attachments/${encodeURIComponent(id)}/`;

/** Cuts text to a number of code points. */
const cut = (text: string, length: number) => [...text.slice(0, length * 2)].slice(0, length).join("");

/** Talks to an inbox from a program. Whatever gives a turn resolves when that turn ends or pauses. */
export class MasheevClient {
  readonly conversations = {
    /** Starts a conversation, and answers its last message if that is the user's. */
    create: (options: CreateOptions = {}) => this.#startTurn("conversations/", options),
    /** Sends the next message of a conversation. */
    sendMessage: async (options: SendOptions) =>
      this.#startTurn(pathOf(options.conversationId, "messages/"), options),
    /** Answers a `pendingAction`, or decides a `pendingApproval`. */
    resumeMessage: (options: ResumeOptions) => this.#resume(options),
    /** Consents to the turn's `pendingApproval` as the key's user. Staff approvals are refused. */
    approve: (turn: Turn) => this.#decide(turn, { approved: true }),
    /** Refuses the turn's `pendingApproval`. The model is told the reason. */
    decline: (turn: Turn, reason = "") => this.#decide(turn, { approved: false, reason }),
    /** Picks up the latest turn, such as after staff have decided. */
    refresh: (conversationId: string) => this.#continueTurn(conversationId, "GET", "turn/"),
    /** Stops the turn that is under way. */
    stop: (conversationId: string) => this.#continueTurn(conversationId, "POST", "stop/"),
    /** Asks the model again after a turn has ended in `error`. */
    retry: (conversationId: string) => this.#continueTurn(conversationId, "POST", "retry/"),
    /** Reads a conversation's messages and calls. */
    get: async (conversationId: string) =>
      this.#connection.request<Transcript>("GET", pathOf(conversationId)),
    /** Lists the conversations of the key's user, newest first. */
    list: ({ page = 1, pageSize = 20 }: ListOptions = {}) =>
      this.#connection.request<ConversationPage>("GET", `conversations/?page=${+page}&pageSize=${+pageSize}`),
    /** Deletes a conversation. Its approval records are kept. */
    delete: async (conversationId: string): Promise<void> => {
      await this.#connection.request("DELETE", pathOf(conversationId));
      this.#states.forget(checkedId(conversationId));
    },
  };
  readonly attachments = {
    /** Uploads a `File`, whose `id` goes in a message's `attachments`. */
    upload: (file: Blob) => this.#connection.request<UploadedFile>("POST", "attachments/", formWith(file)),
    /** Reads a file as it is stored, which for an image is scaled down. */
    download: (id: string) => this.#connection.request<Blob>("GET", filePath(id)),
    /** Deletes a file that has not been sent. */
    discard: (id: string) => this.#connection.request<void>("DELETE", filePath(id)),
  };
  #options: ProgramOptions;
  #connection: Connection;
  #states = new TurnStates();

  constructor(options: ProgramOptions) {
    this.#options = options;
    this.#connection = new Connection(options.url, options.token, options.retries ?? 4);
  }

  async #startTurn(path: string, options: CreateOptions): Promise<Turn> {
    const { peerId, responseSchema: schema } = options;
    const tools = options.clientTools?.map(normalizeTool);
    const session = await this.#connection.session();
    if (peerId && peerId.trim().toLowerCase() !== session.inbox.id.toLowerCase()) {
      fail("bad_credentials", `This API key is not for the inbox ${peerId}.`);
    }
    const state = { session, tools, schema };
    const body = {
      ...options,
      clientMessageId: options.clientMessageId || crypto.getRandomValues(new Uint32Array(4)).join("-"),
      clientTools: tools?.map(describeTool),
      responseSchema: schema && describeTool({ name: "responseSchema", parameters: schema }).parameters,
    };
    return this.#runUntilPause(state, await this.#connection.request("POST", path, body, state));
  }

  async #resume({ conversationId, toolResult, approval }: ResumeOptions): Promise<Turn> {
    if (toolResult) {
      const state = this.#states.get(checkedId(conversationId));
      return this.#runUntilPause(state, await this.#sendResult(state, { conversationId }, toolResult));
    }
    return approval
      ? this.#continueTurn(conversationId, "POST", "resume/", { approval })
      : this.conversations.refresh(conversationId);
  }

  async #decide({ conversationId, pendingApproval }: Turn, decision: Omit<Decision, "approvalId">) {
    const { approvalId } = pendingApproval ?? fail("nothing_pending", "This turn waits for no approval.");
    return this.#resume({ conversationId, approval: { approvalId, ...decision } });
  }

  async #continueTurn(conversationId: string, method: Method, action: string, body?: object): Promise<Turn> {
    const state = this.#states.get(checkedId(conversationId));
    const turn = await this.#connection.request<Turn>(method, pathOf(conversationId, action), body, state);
    return this.#runUntilPause(state, turn);
  }

  async #sendResult(
    state: TurnState,
    { conversationId }: InConversation,
    result: ProgramToolResult,
    query = "",
  ) {
    const maxBytes = (state.session ?? (await this.#connection.session())).inbox.limits.RESULT_BYTES;
    const toolResult = {
      ...result,
      success: result.success ?? !result.error,
      output: sendableResult(result.output, maxBytes),
      error: result.error ? cut(String(result.error), maxBytes ? maxBytes >> 3 : Infinity) : undefined,
    };
    return this.#connection.request<Turn>(
      "POST",
      pathOf(conversationId, `resume/${query}`),
      { toolResult },
      state,
    );
  }

  /** Waits while the turn is `running`, and runs the tools that it may. */
  async #runUntilPause(state: TurnState, turn: Turn): Promise<Turn> {
    const { autoExecuteTools = true, maxToolExecutions = 10 } = this.#options;
    const post = (action: string, body: object) =>
      this.#connection.request("POST", pathOf(turn.conversationId, action), body, state);
    for (let executions = 0, polls = 0; ; ) {
      this.#states.update(turn, state);
      const action = turn.pendingAction;
      const tool = state.tools?.find(({ name }) => name === action?.toolName);
      polls = turn.status === "running" ? polls + 1 : 0;
      if (polls) {
        // A busy server answers at once instead of waiting.
        await pause(Math.min(0.05 * polls ** 2, 1) * (0.75 + Math.random() / 4));
        const path = pathOf(turn.conversationId, `turn/?turnId=${turn.turnId ?? ""}`);
        turn = await this.#connection.request("GET", path, undefined, state);
      } else if (!action || !autoExecuteTools || !tool?.execute) {
        break;
      } else if (++executions > maxToolExecutions) {
        await this.#stopAtToolLimit(state, turn, maxToolExecutions);
      } else {
        const { executionId, args } = action;
        const output = await runTool(tool, args, {
          invocationId: executionId,
          signal: tool.timeout ? AbortSignal.timeout(tool.timeout) : new AbortController().signal,
          onProgress: (message) => void post("progress/", { executionId, message }).catch(() => {}),
        });
        turn = await this.#sendResult(state, turn, toolAnswer(executionId, output));
      }
    }
    const checked = turn.status === "done" && (await state.schema?.["~standard"]?.validate(turn.output));
    if (!checked) return turn;
    if (checked.issues) fail("invalid_output", checked.issues.map((issue) => issue.message).join("; "));
    return { ...turn, output: checked.value };
  }

  /** Fails the calls that wait, stops the turn, and throws. */
  async #stopAtToolLimit(state: TurnState, turn: Turn, limit: number): Promise<void> {
    // Without an answer, the model would be told that the call may have run.
    while (turn.pendingAction) {
      const { executionId } = turn.pendingAction;
      turn = await this.#sendResult(state, turn, { executionId, error: NOT_RUN }, "?wait=0");
    }
    await this.conversations.stop(turn.conversationId);
    fail(
      "max_tool_executions",
      `The model asked for more than maxToolExecutions (${limit}) tools, so the turn in conversation ${turn.conversationId} was stopped.`,
    );
  }
}
