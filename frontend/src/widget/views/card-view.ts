import type { Card, CardAction } from "../../tools.js";
import { type Child, h, image, isolated, link, safeUrl } from "../base/dom.js";
import type { Settings } from "../base/options.js";
import type { ToolItem } from "../state/timeline.js";

/** Text in its own direction, aligned with the card's. */
export const line = (selector: string, text: string): HTMLElement => h(selector, {}, isolated(text));

export const fieldList = (fields: Card["fields"]): Child =>
  !!fields?.length &&
  h("dl", {}, ...fields.map(({ label, value }) => h("", {}, line("dt", label), line("dd", value))));

/** Builds a result's card, and its row of cards. */
export function cardViews(
  { name, display = "card", components: { card, cards } = {} }: ToolItem,
  { site, pageTools, imageHosts }: Settings,
  send: (content: string) => void,
): HTMLElement[] {
  // A server tool's path is on the Django site, which may not be the page's.
  const base = site === location.origin || pageTools.includes(name) ? location.href : site;
  const address = (url?: string) => url && safeUrl(url, base)?.href;

  const actionView = (action: CardAction) => {
    const href = "url" in action && address(action.url);
    const label = isolated(action.label);
    const element = href
      ? link(href, [label])
      : "value" in action && h("button", { onclick: () => send(action.value) }, label);
    if (element) element.className = "plain";
    return element;
  };

  const cardView = ({ title, subtitle, fields, url, image: source, actions }: Card) => {
    const [href, src] = [address(url), address(source)];
    const picture = src && image(src, "", imageHosts);
    if (src && !picture) console.warn(`Masheev: the host of ${src} is not among the inbox's image hosts.`);
    const heading = [picture, line("p.title", title)];
    return h(
      ".card",
      { part: "card" },
      ...(href ? [link(href, heading)] : heading),
      subtitle && line("p.muted", subtitle),
      fieldList(fields),
      actions && h(".buttons", {}, ...actions.map(actionView)),
    );
  };

  if (display !== "card") return [];
  const views = card ? [cardView(card)] : [];
  // It scrolls, so the keyboard must be able to reach it.
  if (cards) views.push(h(".cards", { part: "cards", tabindex: 0 }, ...cards.map(cardView)));
  return views;
}
