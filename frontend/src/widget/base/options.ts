import { baseUrl } from "../../http.js";
import type { PageOptions } from "../../page/client.js";
import type { Appearance } from "../../protocol.js";
import { normalizeTool } from "../../tools.js";
import { english } from "./strings.js";

export type Strings = typeof english;

type AppearanceOptions = Omit<
  Appearance,
  | "id"
  | "enabled"
  | "imageHosts"
  | "signInRequired"
  | "handoffAllowed"
  | "pageContext"
  | "attachmentsAllowed"
  | "limits"
>;

export interface WidgetOptions extends PageOptions, Partial<AppearanceOptions> {
  mode?: "chat-widget" | "embedded" | "prompt-input";
  /** Where to put the widget on a page without the tag. */
  target?: Element | string;
  dir?: "ltr" | "rtl";
  /** The site's sign-in page, which is given this page's address as `next`. */
  signInUrl?: string;
  /** Where attachments.js is. The default is beside widget.js. */
  attachmentsUrl?: string;
  /** Where page-tools.js is, if it is not beside widget.js. */
  pageToolsUrl?: string;
  strings?: Partial<Strings>;
  /** What the assistant is told of this page, besides its address and title. */
  context?: Record<string, unknown>;
}

/** The inbox's appearance with the page's options applied. */
export interface Settings extends Appearance {
  text: Strings;
  /** The Django site's origin, which may not be the page's. */
  site: string;
  dir?: string;
  pageToolsUrl?: string;
  signInUrl?: string;
  context?: WidgetOptions["context"];
  /** The names of the page's own tools. */
  pageTools: string[];
  /** For `Intl`, which throws on a malformed one. */
  locale?: string;
}

/** Merges options, later ones over earlier ones. */
export function mergeOptions(layers: Iterable<WidgetOptions>): WidgetOptions {
  const merged: WidgetOptions = {};
  for (const layer of layers) {
    const given = Object.entries(layer).filter(([, value]) => value != null);
    Object.assign(merged, Object.fromEntries(given), {
      strings: { ...merged.strings, ...layer.strings },
      context: { ...merged.context, ...layer.context },
    });
  }
  return merged;
}

function localeOf(language = document.documentElement.lang): string | undefined {
  try {
    return Intl.getCanonicalLocales(language)[0];
  } catch {
    return undefined;
  }
}

/** Applies the page's options over the inbox's. A page can ask for consent, but cannot waive it. */
export function resolveSettings(inbox: Appearance, options: WidgetOptions): Settings {
  const text = { ...english, ...options.strings };
  const appearance = { ...inbox, ...options };
  const site = baseUrl(options.url ?? "/").origin;
  // The operator wrote a path of the Django site, which may not be the site of this page.
  const inboxPrivacyUrl = /^\/(?!\/)/.test(inbox.privacyUrl) ? site + inbox.privacyUrl : inbox.privacyUrl;
  return {
    ...appearance,
    text,
    site,
    privacyUrl: options.privacyUrl ?? inboxPrivacyUrl,
    pageTools: options.tools?.map((tool) => normalizeTool(tool).name) ?? [],
    locale: localeOf(options.language),
    agentName: appearance.agentName || text.agentName,
    greeting: appearance.greeting || text.greeting,
    placeholder: appearance.placeholder || text.placeholder,
    requireConsent: inbox.requireConsent || appearance.requireConsent,
    imageHosts: inbox.imageHosts,
    pageContext: inbox.pageContext,
  };
}
