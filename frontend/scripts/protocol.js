// Writes src/protocol.ts from the schemas in docs/openapi.json. `--check` fails if it is stale.
import { readFileSync, writeFileSync } from "node:fs";
import { compile } from "json-schema-to-typescript";

const SOURCE = new URL("../../docs/openapi.json", import.meta.url);
const TARGET = new URL("../src/protocol.ts", import.meta.url);

const OPENING = `// The wire format, generated from masheev_django/protocol. To refresh it, run:
//   python -m masheev_django.interop.openapi > docs/openapi.json && node frontend/scripts/protocol.js

export type TurnStatus = Turn["status"];
export type HandoffState = HandoffChanged["state"];
`;

function simplified(_key, schema) {
  // The server takes null for a field that is left out, but never sends it.
  if (schema?.anyOf && "default" in schema) return schema.anyOf[0];
  if (schema?.default === null) return { tsType: "unknown" };
  if (JSON.stringify(schema) === "{}") return { tsType: "unknown" };
  if (schema?.additionalProperties === true) return { tsType: "Record<string, unknown>" };
  return schema;
}

const { components } = JSON.parse(readFileSync(SOURCE, "utf8"), simplified);
const everything = {
  anyOf: Object.keys(components.schemas).map((name) => ({ $ref: `#/components/schemas/${name}` })),
};
const types = await compile({ ...everything, components }, "Everything", {
  additionalProperties: false,
  ignoreMinAndMaxItems: true,
  bannerComment: "",
  style: { printWidth: 110 },
});
// The comments are left out: they speak of the Python models.
const text =
  OPENING + types.replace(/^export type Everything =[^;]+;\n/, "").replace(/^ *\/\*\*[\s\S]*?\*\/\n/gm, "");

if (!process.argv.includes("--check")) {
  writeFileSync(TARGET, text);
} else if (readFileSync(TARGET, "utf8") !== text) {
  console.error("src/protocol.ts is stale: run node scripts/protocol.js");
  process.exitCode = 1;
}
