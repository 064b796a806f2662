// The widget needs only marked's lexer, but marked ships one bundle whose HTML renderer cannot be shaken out.
// Its source map holds the modules as they were written, so this resolves "marked" to Lexer.ts there.
import { readFileSync } from "node:fs";
import { basename } from "node:path";

const { sources, sourcesContent } = JSON.parse(
  readFileSync(new URL(`${import.meta.resolve("marked")}.map`), "utf8"),
);
const modules = new Map(sources.map((path, index) => [basename(path), sourcesContent[index]]));
modules.set("marked", 'export { _Lexer as Lexer } from "./Lexer.ts";');

export const markedLexer = {
  name: "marked-lexer",
  setup(build) {
    const resolve = ({ path }) => ({ path: basename(path), namespace: "marked" });
    build.onResolve({ filter: /^marked$/ }, resolve);
    build.onResolve({ filter: /./, namespace: "marked" }, resolve);
    build.onLoad({ filter: /./, namespace: "marked" }, ({ path }) => ({
      contents: modules.get(path),
      loader: "ts",
    }));
  },
};
