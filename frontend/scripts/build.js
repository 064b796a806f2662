// Writes the bundles that Django serves. `--check` fails if they are stale or too large; `--package` writes dist/.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";
import { minify } from "terser";
import { INTERNAL_NAMES, onlyMarkedsLexer } from "./shrinking.js";

const BUNDLES = [
  { name: "attachments", format: "iife", gzipped: 7000, css: "src/attachments/styles.css" },
  { name: "page-tools", format: "iife", gzipped: 8000, css: "src/page-tools/notice.css" },
  { name: "client", format: "esm", gzipped: 11_000 },
  {
    name: "widget",
    format: "iife",
    gzipped: 48_000,
    banner:
      "/*! Includes marked (MIT), copyright MarkedJS and Christopher Jeffrey: github.com/markedjs/marked */",
  },
  { name: "admin", format: "iife", gzipped: 5_000, within: "admin/" },
];

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
const checking = process.argv.includes("--check");
const folder = process.argv.includes("--package") ? "dist" : "../masheev_django/static/masheev";

function fail(message) {
  console.error(message);
  process.exitCode = 1;
}

function output(path, text) {
  if (checking) {
    if (readFileSync(path, "utf8") !== text) fail(`${path} is stale: run npm run build`);
  } else {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
  }
}

// Django translates the widget's text, so its source is Python.
const STRINGS = "masheev_django/templatetags/_strings.py";
const python = readFileSync(`../${STRINGS}`, "utf8");
for (const [table, path] of [
  ["STRINGS", "src/widget/base/strings.ts"],
  ["PAGE_TOOL_STRINGS", "src/page-tools/strings.ts"],
]) {
  const [source] = python.match(new RegExp(`^${table} = \\{.*?^\\}`, "ms"));
  const strings = [...source.matchAll(/"(\w+)": gettext_noop\(\s*"(.+)"\s*\)/g)];
  const lines = strings.map(([, key, text]) => `  ${key}: "${text}",\n`).join("");
  output(path, `// Generated from ${STRINGS}.\nexport const english = {\n${lines}};\n`);
}

for (const {
  name,
  format,
  gzipped,
  within = "",
  banner = "",
  css = "src/widget/styles/index.css",
} of BUNDLES) {
  if (within && folder === "dist") continue; // only Django serves it
  const styles = await build({ entryPoints: [css], bundle: true, minify: true, write: false });
  const { outputFiles } = await build({
    entryPoints: [`src/${name}.ts`],
    format,
    target: "es2022",
    bundle: true,
    minify: true,
    write: false,
    banner: { js: banner },
    mangleProps: INTERNAL_NAMES,
    plugins: [onlyMarkedsLexer],
    define: { STYLES: JSON.stringify(styles.outputFiles[0].text.trim()) },
  });
  const { code: text } = await minify(outputFiles[0].text, {
    ecma: 2022,
    module: format === "esm",
    compress: { passes: 2 },
    // A classic script is read in its page's encoding, unless its server names one.
    format: { ascii_only: true },
  });
  output(`${folder}/${within}${name}.js`, text);
  const size = gzipSync(text).length;
  console.log(`${name}.js: ${size} bytes gzipped, of ${gzipped} allowed`);
  if (size > gzipped) fail(`${name}.js is too large`);
}
