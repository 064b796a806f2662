// Reads Markdown as models write it, where that differs from GitHub's rules.

import { Lexer, type Token, Tokenizer, type TokenizerExtensionFunction } from "marked";
import type { Source } from "../../protocol.js";
import { citesAny, MARK } from "./sources.js";

export interface Mark {
  type: "citation" | "footnote";
  raw: string;
  text?: string;
}

const LEADING_MARK = RegExp(`^(?:${MARK.source})`);
const BOLD = /^\*\*(?!\s)((?:[^*\n`\\]|`[^`\n]*`)+)\*\*(?!\*)/;
const BEYOND_LATIN = /[\u0370-\uffff]/;

class ModelTokenizer extends Tokenizer {
  /** `[^1]: source` and `[Note]: careful` are text. Only an address defines a link. */
  override def(source: string) {
    const token = super.def(source);
    if (token && token.tag[0] !== "^" && /^(https?:|mailto:|tel:|\.*[/#?])/i.test(token.href)) return token;
  }

  /** One tilde means "about", or a range. */
  override del(source: string, masked: string, before?: string) {
    if (source.startsWith("~~")) return super.del(source, masked, before);
  }

  /** GitHub wants a space beside bold text that starts or ends in punctuation, and many scripts have none. */
  override emStrong(source: string, masked: string, before = "") {
    const [raw, text = ""] = BOLD.exec(source) ?? [];
    if (raw && /\S$/.test(text) && BEYOND_LATIN.test(before + source.slice(0, raw.length + 1)))
      return { type: "strong", raw, text, tokens: this.lexer.inlineTokens(text) } as const;
    return super.emStrong(source, masked, before);
  }

  /** A bare address ends at a citation or at the punctuation of such a script, as it does at a space. */
  override url(source: string) {
    const token = super.url(source);
    return (
      token && super.url(token.raw.split(/\[\d+[\],]|[،؛؟\u3000-\u3002\u3008-\u3011（），！？：；]/)[0] ?? "")
    );
  }
}

/** Parses Markdown. Beside marked's tokens, it gives `citation` for a mark that has a source, and `footnote`. */
export function parseMarkdown(markdown: string, sources?: Source[]): Token[] {
  const readMark: TokenizerExtensionFunction = function (source) {
    const { inLink, inRawBlock } = this.lexer.state;
    const [raw] = LEADING_MARK.exec(source) ?? [];
    if (raw && !inLink && !inRawBlock && citesAny(raw, sources)) return { type: "citation", raw };
    const note = /^\[\^(\d+)\]/.exec(source);
    if (note) return { type: "footnote", raw: note[0], text: note[1] };
  };
  return Lexer.lex(markdown, {
    gfm: true,
    breaks: true,
    tokenizer: new ModelTokenizer(),
    extensions: {
      inline: [readMark],
      startInline: sources && [(source) => source.indexOf("【")],
      renderers: {},
      childTokens: {},
    },
  });
}
