import { MasheevError } from "../http.js";
import type { ToolAnswer, Transcript, Turn } from "../protocol.js";
import {
  type ClientToolDefinition,
  describeTool,
  normalizeTool,
  runTool,
  type StandardSchema,
  sendableResult,
  toolAnswer,
} from "../tools.js";
import { Connection, type Pinned } from "./connection.js";
import type { CreateOptions, InConversation, ProgramOptions, ResumeOptions, SendOptions } from "./options.js";

/** What a paused turn needs in order to go on. */
interface OpenTurn extends Pinned {
  tools?: ClientToolDefinition[];
  schema?: Partial<StandardSchema<unknown>>;
}

const ERROR_CHARS = 10_000;

const fail = (code: string, message: string): never => {
  throw new MasheevError({ code, message });
};

const pathOf = ({ conversationId }: InConversation, action: string) =>
  `conversations/${encodeURIComponent(conversationId)}/${action}`;

/** Talks to an inbox from a program. Whatever gives a turn resolves when that turn ends or pauses. */
export class MasheevClient {
  readonly conversations = {
    create: (options: CreateOptions = {}) => this.#begin("conversations/", options),
    sendMessage: (options: SendOptions) => this.#begin(pathOf(options, "messages/"), options),
    resumeMessage: (options: ResumeOptions) => this.#resume(options),
    get: (conversationId: string) => this.#connection.request<Transcript>({}, pathOf({ conversationId }, "")),
    stop: (conversationId: string) =>
      this.#connection.request<Turn>({}, pathOf({ conversationId }, "stop/"), {}),
  };
  #options: ProgramOptions;
  #connection: Connection;
  #paused = new Map<string, OpenTurn>();

  constructor(options: ProgramOptions) {
    if (!options.url || !options.token) fail("invalid_request", "MasheevClient needs a url and a token.");
    this.#options = options;
    this.#connection = new Connection(options.url, options.token);
  }

  async #begin(path: string, options: CreateOptions): Promise<Turn> {
    const { peerId, responseSchema: schema } = options;
    const tools = options.clientTools?.map(normalizeTool);
    const session = await this.#connection.session();
    if (peerId && peerId.trim().toLowerCase() !== session.inbox.id.toLowerCase()) {
      fail("bad_credentials", `This API key is not for the inbox ${peerId}.`);
    }
    const state = { session, tools, schema };
    const turn = await this.#connection.request<Turn>(state, path, {
      ...options,
      clientMessageId: options.clientMessageId ?? crypto.getRandomValues(new Uint32Array(4)).join("-"),
      clientTools: tools?.map(describeTool),
      responseSchema: schema && describeTool({ name: "responseSchema", parameters: schema }).parameters,
    });
    return this.#finish(state, turn);
  }

  async #resume(options: ResumeOptions): Promise<Turn> {
    const { toolResult, approval } = options;
    const state = this.#paused.get(options.conversationId) ?? {};
    const asked = toolResult
      ? this.#answer(state, options, toolResult)
      : this.#connection.request<Turn>(
          state,
          pathOf(options, approval ? "resume/" : "turn/"),
          approval && { approval },
        );
    return this.#finish(state, await asked);
  }

  #answer(state: OpenTurn, place: InConversation, result: ToolAnswer, query = ""): Promise<Turn> {
    const output = sendableResult(result.output, state.session?.inbox.limits.RESULT_BYTES);
    const error = result.error && String(result.error).slice(0, ERROR_CHARS);
    const toolResult = { ...result, output, error };
    return this.#connection.request(state, pathOf(place, `resume/${query}`), { toolResult });
  }

  /** Waits out `running`, and runs the tools that it may. */
  async #finish(state: OpenTurn, turn: Turn): Promise<Turn> {
    const { autoExecuteTools = true, maxToolExecutions = 10 } = this.#options;
    this.#paused.set(turn.conversationId, state);
    for (let executions = 0; ; ) {
      const action = turn.pendingAction;
      const tool = state.tools?.find(({ name }) => name === action?.toolName);
      if (turn.status === "running") {
        turn = await this.#connection.request(state, pathOf(turn, `turn/?turnId=${turn.turnId ?? ""}`));
      } else if (!action || !autoExecuteTools || !tool?.execute) {
        break;
      } else if (++executions > maxToolExecutions) {
        await this.#giveUp(state, turn);
      } else {
        const { executionId, args } = action;
        const progress = pathOf(turn, "progress/");
        const output = await runTool(tool, args, {
          invocationId: executionId,
          signal: tool.timeout ? AbortSignal.timeout(tool.timeout) : new AbortController().signal,
          onProgress: (message) =>
            void this.#connection.request(state, progress, { executionId, message }).catch(() => {}),
        });
        turn = await this.#answer(state, turn, toolAnswer(executionId, output));
      }
    }
    if (!turn.pendingAction && !turn.pendingApproval) this.#paused.delete(turn.conversationId);
    const checked = turn.status === "done" && (await state.schema?.["~standard"]?.validate(turn.output));
    if (!checked) return turn;
    if (checked.issues) fail("invalid_output", checked.issues.map((issue) => issue.message).join("; "));
    return { ...turn, output: checked.value };
  }

  async #giveUp(state: OpenTurn, turn: Turn): Promise<void> {
    const error = "The tool was not run: the model asked for more than maxToolExecutions.";
    // Without an answer, the model would be told that the call may have run.
    while (turn.pendingAction) {
      turn = await this.#answer(state, turn, { ...turn.pendingAction, success: false, error }, "?wait=0");
    }
    this.#paused.delete(turn.conversationId);
    await this.conversations.stop(turn.conversationId);
    fail("max_tool_executions", error);
  }
}
