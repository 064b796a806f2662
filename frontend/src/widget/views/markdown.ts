import type { MarkedToken, Token, Tokens } from "marked";
import type { Source } from "../../protocol.js";
import { type Child, directionOf, h, image, link, patch, safeUrl } from "../base/dom.js";
import { decodeEntities } from "../base/entities.js";
import type { Settings } from "../base/options.js";
import { copyButton } from "./copy-button.js";
import { type Mark, parseMarkdown } from "./markdown-syntax.js";
import { citation } from "./sources.js";

/** The widget's settings, and the sources of the answer that is being drawn. */
type Context = Settings & { sources?: Source[] };

/** A narrow table scrolls, rather than putting one word on each line. */
const cellClasses = ({ align, text }: Tokens.TableCell) =>
  `${align ? `.${align}` : ""}${text.length > 12 ? ".wide" : ".short"}`;

/** A path is on the Django site, which may not be the page's. */
const addressOf = (written: string, { site }: Settings) => {
  const href = decodeEntities(written);
  return site === location.origin ? href : (safeUrl(href, site)?.href ?? href);
};

/** Builds the nodes for one of marked's tokens. */
function render(token: MarkedToken | Mark, settings: Context): Child {
  const all = (tokens: Token[] = []) => tokens.map((child) => render(child as MarkedToken, settings));
  const wrap = (tag: string, { tokens }: { tokens?: Token[] }, attributes = {}) =>
    h(tag, attributes, ...all(tokens));
  const row = (tag: string, cells: Tokens.TableCell[]) =>
    h("tr", {}, ...cells.map((cell) => wrap(tag + cellClasses(cell), cell)));

  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "paragraph":
      return wrap("p", token, { dir: directionOf(token.raw) });
    case "heading":
      // An answer's headings are no part of the page's outline.
      return wrap("p.heading", token, { dir: directionOf(token.raw) });
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return wrap(token.type, token);
    case "br":
    case "hr":
      return h(token.type);
    case "codespan":
      return h("code", {}, token.text);
    case "code":
      return h(
        ".code",
        { dir: "ltr" },
        h(".bar", {}, h("span", {}, token.lang?.split(" ")[0]), copyButton(token.text, settings.text)),
        h("pre", { tabindex: 0 }, h("code", {}, token.text)),
      );
    case "list":
      return h(token.ordered ? "ol" : "ul", { start: token.start }, ...all(token.items));
    case "list_item":
      return wrap("li", token);
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "table":
      return h(
        ".table",
        { tabindex: 0 },
        h(
          "table",
          {},
          h("thead", {}, row("th", token.header)),
          h("tbody", {}, ...token.rows.map((cells) => row("td", cells))),
        ),
      );
    case "link":
      return link(addressOf(token.href, settings), all(token.tokens));
    case "image": {
      const href = addressOf(token.href, settings);
      return image(href, token.text, settings.imageHosts) ?? link(href, [token.text || token.href]);
    }
    case "citation":
      return citation(token.raw, settings.sources, settings);
    case "footnote":
      return h("sup", {}, token.text);
    case "text":
      return token.tokens ? wrap("span", token) : decodeEntities(token.text);
    case "escape":
      return token.text;
    default:
      // Raw HTML stays text. Models do use <br> in table cells.
      return /^<br ?\/?>$/i.test(token.raw)
        ? h("br")
        : h("block" in token && token.block ? "p.raw" : "span", {}, token.raw);
  }
}

/** Hides the marks of a link or of bold text that is still being written. */
function withoutOpenMarks(source: string): string {
  if (source.split("```").length % 2 === 0) return source;
  const start = source.lastIndexOf("\n") + 1;
  const line = source
    .slice(start)
    .replace(/\[[\d, ]*$/, "")
    .replace(/!?\[(?![\d, ]+\]$)([^[\]]*)(\]\([^()\s]*|\])?$/, "$1")
    .replace(/(^|\s)\*{1,2}$/, "$1");
  const open = line.split("**").length % 2 === 0;
  return source.slice(0, start) + (open ? `${line.replace(/\*$/, "").trimEnd()}**` : line);
}

const visible = (tokens: Token[]) =>
  tokens.filter(({ type }) => type !== "space" && type !== "def") as MarkedToken[];

/** Lists the tokens that are a long block's child nodes, one each. */
const partsOf = (token?: MarkedToken) =>
  (token?.type === "list" ? token.items : token?.type === "paragraph" ? token.tokens : []) as MarkedToken[];

const shapeOf = (token: Token) => {
  const { type, loose, ordered, start, raw } = token as Tokens.List;
  return [type, loose, ordered, start, token.type === "paragraph" && directionOf(raw)].join();
};

/** Patches `parent` to show `after`, and builds nothing for the tokens that `before` began with too. */
function redraw(
  parent: Element,
  skip: number,
  before: MarkedToken[],
  after: MarkedToken[],
  settings: Context,
) {
  let kept = 0;
  for (const token of after) {
    const old = before[kept];
    if (!old || shapeOf(old) !== shapeOf(token)) break;
    if (old.raw !== token.raw) {
      if (!partsOf(token).length) break;
      redraw(parent.childNodes[skip + kept] as Element, 0, partsOf(old), partsOf(token), settings);
    }
    kept++;
  }
  const rest = after.slice(kept).map((token) => render(token, settings));
  patch(parent, rest, parent.childNodes[skip + kept] ?? null);
}

/** Draws growing Markdown. Blocks that can no longer change are not parsed again. */
export class MarkdownView {
  readonly element = h(".markdown");
  #sources?: Source[];
  #finalText = "";
  #finalBlocks = 0;
  #openBlocks: MarkedToken[] = [];

  draw(text: string, settings: Settings, growing: boolean, sources?: Source[]): void {
    const source = text.replace(/\r\n?/g, "\n");
    // A link's definition can come long after the link.
    const mayDefine = !growing && /^ {0,3}\[[^\]\n]+\]:/m.test(source);
    if (mayDefine || sources !== this.#sources || !source.startsWith(this.#finalText)) this.#reset();
    this.#sources = sources;
    // Setting it restyles the whole answer, even if it stays the same.
    const dir = directionOf(source);
    if (dir !== this.element.dir) this.element.dir = dir;
    const rest = source.slice(this.#finalText.length);
    try {
      const tokens = parseMarkdown(growing ? withoutOpenMarks(rest) : rest, sources);
      const blocks = visible(tokens);
      redraw(this.element, this.#finalBlocks, this.#openBlocks, blocks, { ...settings, sources });

      // The last block may yet join the one before it, as a list's next item does.
      const done = tokens.slice(0, -3);
      const raw = done.map((token) => token.raw).join("");
      const finalCount = rest.startsWith(raw) ? visible(done).length : 0;
      if (finalCount) this.#finalText += raw;
      this.#finalBlocks += finalCount;
      this.#openBlocks = blocks.slice(finalCount);
    } catch {
      // Nested too deeply to parse.
      this.#reset();
      patch(this.element, [h("p.raw", {}, source)]);
    }
  }

  #reset(): void {
    this.#finalText = "";
    this.#finalBlocks = 0;
    this.#openBlocks = [];
  }
}
