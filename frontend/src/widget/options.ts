import type { PageOptions } from "../page/client.js";
import type { Appearance } from "../protocol.js";
import { english } from "./strings.js";

export type Strings = typeof english;

type Looks = Omit<
  Appearance,
  "id" | "enabled" | "imageHosts" | "signInRequired" | "handoffAllowed" | "limits"
>;

export interface WidgetOptions extends PageOptions, Partial<Looks> {
  mode?: "chat-widget" | "embedded" | "prompt-input";
  /** Where to put the widget on a page without the tag. */
  target?: Element | string;
  dir?: "ltr" | "rtl";
  strings?: Partial<Strings>;
}

export interface Settings extends Appearance {
  text: Strings;
  /** For `Intl`, which throws on a malformed one. */
  locale?: string;
}

export function merge(layers: Iterable<WidgetOptions>): WidgetOptions {
  const merged: WidgetOptions = {};
  for (const layer of layers) {
    const given = Object.entries(layer).filter(([, value]) => value != null);
    Object.assign(merged, Object.fromEntries(given), { strings: { ...merged.strings, ...layer.strings } });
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

/** The page's options over the inbox's. A page can ask for consent, but cannot waive it. */
export function settle(inbox: Appearance, options: WidgetOptions): Settings {
  const text = { ...english, ...options.strings };
  const looks = { ...inbox, ...options };
  return {
    ...looks,
    text,
    locale: localeOf(options.language),
    agentName: looks.agentName || text.agentName,
    greeting: looks.greeting || text.greeting,
    placeholder: looks.placeholder || text.placeholder,
    requireConsent: inbox.requireConsent || looks.requireConsent,
    imageHosts: inbox.imageHosts,
  };
}
