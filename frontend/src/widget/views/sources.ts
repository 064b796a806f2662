// Shows the sources that an answer cites: at its marks, under it, in a copy of it and to screen readers.

import type { ChatMessage, Source } from "../../protocol.js";
import { type Child, h, isolated, link, safeUrl } from "../base/dom.js";
import { withoutMarkdown } from "../base/format.js";
import type { Settings } from "../base/options.js";

type Answer = Pick<ChatMessage, "content" | "sources">;

/** `[1]`, `[1, 2]` or `【1】`, but not the text of a link. */
export const MARK = /\[\d+(?: *[,،，] *\d+)* *\](?!\([^\s)]*\))|【\d+(?: *[,，、] *\d+)* *】/;

const numbersIn = (mark: string) => mark.match(/\d+/g) ?? [];

const sourceOf = (number: string, sources: Source[] = []) =>
  sources.find((source) => source.number === +number);

export const citesAny = (mark: string, sources?: Source[]): boolean =>
  numbersIn(mark).some((number) => sourceOf(number, sources));

/** A path is on the Django site, which may not be the page's. */
const addressOf = ({ url }: Source, { site }: Settings) => (url && safeUrl(url, site)?.href) || "";

const titleOf = ({ title, url }: Source) => title || url;

/** Builds a small link for each number in a mark. A number with no source stays text. */
export function citation(mark: string, sources: Source[] | undefined, settings: Settings): HTMLElement {
  const links = numbersIn(mark).map((number) => {
    const source = sourceOf(number, sources);
    if (!source) return `[${number}]`;
    const title = titleOf(source);
    const address = addressOf(source, settings);
    const element = address ? link(address, [number]) : h("span", { role: "img" }, number);
    element.className = "cite";
    element.title = title;
    element.ariaLabel = settings.text.source.replace("{number}", number).replace("{title}", () => title);
    return element;
  });
  return h("span", { part: "citation" }, ...links);
}

/** Builds the list under an answer. */
export const sourceList = ({ sources }: Answer, settings: Settings): Child =>
  !!sources?.length &&
  h(
    "ul.sources",
    // Safari takes a list without bullets for no list, unless it has the role.
    { part: "sources", role: "list", "aria-label": settings.text.sources },
    ...sources.map((source) => {
      const title = isolated(titleOf(source));
      const address = addressOf(source, settings);
      return h("li", {}, h("span.cite", {}, `${source.number}`), address ? link(address, [title]) : title);
    }),
  );

/** Gives an answer's Markdown, followed by what its marks stand for. */
export function copiedText({ content, sources = [] }: Answer, settings: Settings): string {
  const lines = sources.map((source) =>
    `\n[${source.number}] ${source.title} ${addressOf(source, settings)}`.trimEnd(),
  );
  return lines.length ? `${content}\n${lines.join("")}` : content;
}

/** Gives an answer as it is announced: no numbers in its sentences, and the sources' titles at its end. */
export function spokenText({ content, sources }: Answer, { text }: Settings): string {
  const codeOrMark = RegExp(`\`[^\`]+\`| ?(${MARK.source})`, "g");
  const words = withoutMarkdown(
    content.replace(codeOrMark, (found, mark) => (mark && citesAny(mark, sources) ? "" : found)),
  );
  return sources?.length ? `${words} ${text.sources}: ${sources.map(titleOf).join(", ")}` : words;
}
