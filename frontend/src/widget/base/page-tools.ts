import type { PageHost } from "../../page/host.js";
import type { BrowserValues, Store } from "../../page/storage.js";
import type { ClientToolDefinition } from "../../tools.js";
import { notePage } from "./known-page.js";
import type { Settings } from "./options.js";
import { describePage } from "./page-context.js";
import { loadScript } from "./scripts.js";

/** What a page tool gets of the widget. */
export interface WidgetAccess {
  settings(): Settings;
  /** Closes a panel that lies over the page. */
  makeWay(): void;
  browserStore(): Store<BrowserValues>;
}

// biome-ignore lint/suspicious/noExplicitAny: the server has checked the arguments
type PageTool = (args: any, widget: WidgetAccess) => unknown;
type Name = "open_page" | "read_page" | "fill_form";

export interface PageToolsBundle extends Record<Name, PageTool> {
  webmcpTools(): Promise<ClientToolDefinition[]>;
}

interface ModelContext extends EventTarget {
  getTools(): Promise<unknown[]>;
}

let bundle: PageToolsBundle | undefined;

async function loadBundle({ pageToolsUrl = "page-tools.js", site }: Settings): Promise<PageToolsBundle> {
  bundle ??= (await loadScript<{ pageTools: PageToolsBundle }>(pageToolsUrl, site)).pageTools;
  return bundle;
}

/** Gives the client the page's description, the page tools, and the page's WebMCP tools. */
export function pageHost(widget: WidgetAccess, onToolChange: () => void): PageHost {
  let timer: number;
  const changed = () => {
    clearTimeout(timer);
    timer = setTimeout(() => host.refresh().then(onToolChange), 10);
  };
  const load = () => loadBundle(widget.settings());
  const host: PageHost = {
    tools: [],

    async refresh() {
      const { modelContext } = document as { modelContext?: ModelContext };
      try {
        modelContext?.addEventListener("toolchange", changed);
        host.tools = (await modelContext?.getTools())?.length ? await (await load()).webmcpTools() : [];
      } catch (error) {
        console.warn(error); // the chat goes on without them
      }
    },

    page() {
      notePage(widget.browserStore());
      return describePage(widget.settings());
    },

    pageTool: (name) => ({
      name,
      readOnly: name === "read_page",
      execute: async (args) => (await load())[name as Name](args, widget),
    }),
  };
  return host;
}
