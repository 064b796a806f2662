import type { ClientToolDefinition } from "../tools.js";
import { isSecret } from "./privacy.js";
import { isControl, isPrivate, lineOf } from "./walk.js";

const MOST_TOOLS = 50;

/** What `getTools` lists. Later drafts make it an interface, so its members are read one by one. */
interface RegisteredTool {
  name: string;
  description: string;
  inputSchema?: Record<string, unknown> | null;
  annotations?: { readOnlyHint?: boolean } | null;
  window?: Window;
  source?: Window;
}

interface ModelContext {
  getTools(): Promise<RegisteredTool[]>;
  executeTool(tool: RegisteredTool, args: object, options: { signal: AbortSignal }): Promise<string | null>;
}

/** A form with `toolname` is a tool too, and the browser offers every field of it, passwords included. */
function fillsSecrets({ name }: RegisteredTool): boolean {
  const forms = document.querySelectorAll<HTMLFormElement>(`form[toolname="${CSS.escape(name)}"]`);
  const controls = [...forms].flatMap((form) => [...form.elements]).filter(isControl);
  return controls.some(
    (control) =>
      control.type !== "hidden" && (isPrivate(control) || isSecret(control, lineOf(control.labels?.[0]))),
  );
}

/** WebMCP allows more characters in a name than model services do. The page tools' names are taken. */
const nameOf = ({ name }: RegisteredTool): string =>
  name
    .replace(/\W/g, "_")
    .replace(/^(?![a-z])|^(?=(open_page|read_page|fill_form)$)/i, "tool_")
    .slice(0, 64);

/** Reads a result, which is text that may be JSON, which may be in MCP's shape. */
function resultOf(text: string | null) {
  let value: unknown;
  try {
    value = JSON.parse(text ?? "null");
  } catch {
    return { success: true, data: text === "undefined" ? null : text };
  }
  const { content, isError, structuredContent, success } = Object(value);
  if (!Array.isArray(content)) return { success: success !== false, data: value };
  const words = content.map((part) => part?.text ?? `[${part?.type}]`).join("\n");
  return isError ? { success: false, error: words } : { success: true, data: structuredContent ?? words };
}

/** Lists this document's WebMCP tools as client tools. The server leaves out any that break its rules. */
export async function webmcpTools(): Promise<ClientToolDefinition[]> {
  const { modelContext } = document as unknown as { modelContext: ModelContext };
  const own = (await modelContext.getTools()).filter(
    (tool) => (tool.source ?? tool.window ?? window) === window && !fillsSecrets(tool),
  );
  // Two that end up with one name could be mistaken for each other.
  const names = own.map((tool) => nameOf(tool).toLowerCase());
  const distinct = own.filter((_, index) => names.indexOf(names[index] ?? "") === index);
  return distinct.slice(0, MOST_TOOLS).map((tool) => ({
    name: nameOf(tool),
    description: tool.description,
    parameters: tool.inputSchema ?? undefined,
    readOnly: !!tool.annotations?.readOnlyHint,
    webmcp: true,
    execute: async (args, { signal }) => {
      if (fillsSecrets(tool)) throw new Error("This form now has a field that only the user may fill.");
      return resultOf(await modelContext.executeTool(tool, args, { signal }));
    },
  }));
}
