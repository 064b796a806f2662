import type { Page } from "../protocol.js";
import type { ClientToolDefinition } from "../tools.js";

/** What the widget adds to its client. */
export interface PageHost {
  /** The page's WebMCP tools, as `refresh` last found them. */
  tools: ClientToolDefinition[];
  refresh(): Promise<unknown>;
  page(): Page | undefined;
  /** Gives a page tool. The server decides whether the model has it. */
  pageTool(name: string): ClientToolDefinition;
}
