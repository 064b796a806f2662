// Writes the bundles that Django serves. `--check` fails if they are stale or too large; `--package` writes dist/.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";

const BUNDLES = [{ name: "client", format: "esm", gzipped: 8_000 }];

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

for (const { name, format, gzipped } of BUNDLES) {
  const { outputFiles } = await build({
    entryPoints: [`src/${name}.ts`],
    format,
    target: "es2022",
    bundle: true,
    minify: true,
    write: false,
  });
  const [{ text }] = outputFiles;
  output(`${folder}/${name}.js`, text);
  const size = gzipSync(text).length;
  console.log(`${name}.js: ${size} bytes gzipped, of ${gzipped} allowed`);
  if (size > gzipped) fail(`${name}.js is too large`);
}
