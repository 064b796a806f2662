import { MasheevError } from "./http.js";
import type { Appearance } from "./protocol.js";

export interface Card {
  title: string;
  subtitle?: string;
  fields?: { label: string; value: string }[];
  /** Where the title leads. */
  url?: string;
  /** Shown if its host is among the inbox's image hosts. */
  image?: string;
  actions?: CardAction[];
}

/** A link, or a button that sends `value` as the visitor's message. */
export type CardAction = { label: string; url: string } | QuickReply;

export interface QuickReply {
  label: string;
  value: string;
}

export interface ClientToolResult {
  success: boolean;
  data?: unknown;
  error?: string;
  display?: "text" | "card" | "silent";
  components?: { card?: Card; cards?: Card[]; quickReplies?: QuickReply[] };
}

/** What a tool's `execute` is given beside its arguments. */
export interface ToolContext {
  invocationId: string;
  onProgress(message: string): void;
  /** Aborts when the call has timed out or was stopped. */
  signal: AbortSignal;
}

type JsonSchema = Record<string, unknown>;

/** The part of Standard Schema that is used here. Zod 4 implements it. */
export interface StandardSchema<Args> {
  readonly "~standard": {
    readonly types?: { readonly output: Args };
    readonly validate: (value: unknown) => Checked<Args> | Promise<Checked<Args>>;
    readonly jsonSchema?: { readonly input: (options: { target: "draft-2020-12" }) => JsonSchema };
  };
}

type Checked<Args> = { value?: Args; issues?: readonly { message: string }[] };

// biome-ignore lint/suspicious/noExplicitAny: a JSON Schema says nothing to the compiler about its values
export interface ClientToolDefinition<Args = any> {
  name: string;
  description?: string;
  parameters?: StandardSchema<Args> | JsonSchema;
  needsApproval?: boolean;
  /** It changes nothing, so it may run beside other calls. */
  readOnly?: boolean;
  /** Milliseconds. */
  timeout?: number;
  /** Set by the widget on a tool that came through WebMCP. */
  webmcp?: boolean;
  /** Returns a `ClientToolResult` or any JSON. Without it, the call is left to `on("action:invoke")`. */
  execute?(args: Args, context: ToolContext): unknown;
}

/** A tool in OpenAI's shape. */
export interface FunctionTool extends Pick<ClientToolDefinition, "needsApproval" | "readOnly" | "timeout"> {
  type: "function";
  function: Omit<ClientToolDefinition, "execute">;
  implementation?: ClientToolDefinition["execute"];
}

export type AnyTool = ClientToolDefinition | FunctionTool;

const throwInvalidTool = (message: string): never => {
  throw new MasheevError({ code: "invalid_tool", message });
};

const standardSchemaOf = (tool: ClientToolDefinition) =>
  (tool.parameters as Partial<StandardSchema<unknown>> | undefined)?.["~standard"];

/** Gives a tool's definition as the server takes it. Throws if it is malformed. */
export function describeTool(tool: ClientToolDefinition) {
  const { name, description, needsApproval, readOnly, timeout, webmcp } = tool;
  if (typeof name !== "string" || !/^[A-Za-z]\w{0,63}$/.test(name)) {
    throwInvalidTool(
      `The tool name "${name}" must be a letter, then up to 63 letters, digits or underscores.`,
    );
  }
  const schema = standardSchemaOf(tool);
  const parameters = schema
    ? (schema.jsonSchema?.input({ target: "draft-2020-12" }) ??
      throwInvalidTool(`The parameters of ${name} must be a JSON Schema, or come from Zod 4.2 or later.`))
    : ((tool.parameters as JsonSchema | undefined) ?? { type: "object", properties: {} });
  return { name, description, parameters, needsApproval, readOnly, timeout, webmcp };
}

/** Declares a tool, and throws at once if it is malformed. */
export function clientTool<Args = Record<string, unknown>>(tool: ClientToolDefinition<Args>) {
  describeTool(tool);
  return tool;
}

/** Converts a tool in either shape to a `ClientToolDefinition`. */
export const normalizeTool = (tool: AnyTool): ClientToolDefinition =>
  clientTool("function" in tool ? { ...tool, ...tool.function, execute: tool.implementation } : tool);

/** Throws if the tools break an inbox's limits, as the server would once the visitor chats. */
export function checkLimits(tools: ClientToolDefinition[], limits: Appearance["limits"]): void {
  const check = (amount: number, limit: string, subject: string) => {
    if (amount > (limits[limit] ?? amount))
      throwInvalidTool(`${subject}: ${amount} is over ${limit} (${limits[limit]}).`);
  };
  check(tools.length, "CLIENT_TOOLS", "Too many tools");
  tools.map(describeTool).forEach(({ name, description = "", parameters }, index) => {
    if (tools.findIndex((tool) => tool.name === name) < index)
      throwInvalidTool(`Two tools are named ${name}.`);
    check([...description].length, "DESCRIPTION_CHARS", `The description of ${name} is too long`);
    check(
      Object.keys(parameters.properties ?? {}).length,
      "TOOL_PARAMETERS",
      `${name} has too many parameters`,
    );
  });
}

/** Runs `execute`, and turns whatever it throws into a failed result. */
export async function runTool(
  tool: ClientToolDefinition,
  args: unknown,
  context: ToolContext,
): Promise<unknown> {
  try {
    // Defaults, transforms and refinements do not survive in the JSON Schema that the server checked.
    const { value, issues } = (await standardSchemaOf(tool)?.validate(args)) ?? { value: args };
    if (issues) throwInvalidTool(`Invalid arguments: ${issues.map((issue) => issue.message).join("; ")}`);
    return await tool.execute?.(value, context);
  } catch (error) {
    return { success: false, error: String((error as Error | undefined)?.message || error) };
  }
}

/** Builds the `toolResult` of `POST resume/` from what a tool returned. */
export function toolAnswer(executionId: string, output: unknown) {
  const { success, error } = Object(output) as Partial<ClientToolResult>;
  const failed = success === false;
  return { executionId, success: !failed, output, error: failed && error ? String(error) : undefined };
}

/** Converts a result to JSON of a size that the server takes. The tool has run, so `success` is kept. */
export function sendableResult(result: unknown, maxBytes?: number | null): unknown {
  let data: string;
  try {
    const json = JSON.stringify(result) ?? "null";
    if (!maxBytes || new Blob([json]).size <= maxBytes) return JSON.parse(json);
    data = `The result was too large and was shortened: ${json.slice(0, maxBytes / 8)}`;
  } catch {
    data = "The tool ran, but its result is not JSON.";
  }
  return { success: toolAnswer("", result).success, data };
}
