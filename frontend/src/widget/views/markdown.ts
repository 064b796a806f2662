import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import { type Child, h, link, patch, safeUrl } from "../base/dom.js";
import type { Settings } from "../base/options.js";
import { copyButton } from "./copy-button.js";

// The browser's own decoder is an HTML parser, which a Trusted Types policy forbids. Rarer names stay as written.
const ENTITIES = new Map(
  "amp lt gt quot apos nbsp copy reg trade euro pound mdash ndash hellip times deg"
    .split(" ")
    .map((name, index) => [name, `&<>"'\u00a0©®™€£—–…×°`[index]]),
);

const decode = (text: string): string =>
  text.replace(/&(#?)(\w{1,8});/g, (entity, numeric, name) => {
    const code = Number(`0${name}`);
    return (
      (numeric ? code > 0 && code < 0x110000 && String.fromCodePoint(code) : ENTITIES.get(name)) || entity
    );
  });

/** Builds the nodes for one of marked's tokens. */
function render(token: MarkedToken, settings: Settings): Child {
  const all = (tokens: Token[] = []) => tokens.map((child) => render(child as MarkedToken, settings));
  const wrap = (tag: string, { tokens }: { tokens?: Token[] }, attributes = {}) =>
    h(tag, attributes, ...all(tokens));
  const row = (tag: string, cells: Tokens.TableCell[]) =>
    h("tr", {}, ...cells.map((cell) => wrap(cell.align ? `${tag}.${cell.align}` : tag, cell)));

  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "paragraph":
      return wrap("p", token, { dir: "auto" });
    case "heading":
      // An answer's headings are no part of the page's outline.
      return wrap("p.heading", token, { dir: "auto" });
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
      return link(decode(token.href), all(token.tokens));
    case "image": {
      // Merely loading an image sends its URL, and whatever the model put in it, to its host.
      const url = safeUrl(decode(token.href));
      return url && settings.imageHosts.includes(url.host)
        ? h("img", { src: url.href, alt: token.text || true, referrerpolicy: "no-referrer" })
        : link(decode(token.href), [token.text || token.href]);
    }
    case "text":
      return token.tokens ? wrap("span", token) : decode(token.text);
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
    .replace(/!?\[([^[\]]*)(\]\([^()\s]*|\])?$/, "$1")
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
  const { type, loose, ordered, start } = token as Tokens.List;
  return [type, loose, ordered, start].join();
};

/** Patches `parent` to show `after`, and builds nothing for the tokens that `before` began with too. */
function redraw(
  parent: Element,
  skip: number,
  before: MarkedToken[],
  after: MarkedToken[],
  settings: Settings,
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
  readonly element = h(".markdown", { dir: "auto" });
  #finalText = "";
  #finalBlocks = 0;
  #openBlocks: MarkedToken[] = [];

  draw(text: string, settings: Settings, growing: boolean): void {
    const source = text.replace(/\r\n?/g, "\n");
    // A link's definition can come long after the link.
    if (!source.startsWith(this.#finalText) || (!growing && /^ {0,3}\[[^\]\n]+\]:/m.test(source)))
      this.#reset();
    const rest = source.slice(this.#finalText.length);
    try {
      const tokens = Lexer.lex(growing ? withoutOpenMarks(rest) : rest, { gfm: true, breaks: true });
      const blocks = visible(tokens);
      redraw(this.element, this.#finalBlocks, this.#openBlocks, blocks, settings);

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
