// Asks each line of its input in a new conversation, and prints the answer. Lines are JSON strings.
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";

// Outside an ES package, Node 20 would take the bundle's ".js" for CommonJS.
const bundle = readFileSync(new URL("../../../masheev_django/static/masheev/client.js", import.meta.url));
const { MasheevClient } = await import(`data:text/javascript;base64,${bundle.toString("base64")}`);

const [url, token] = process.argv.slice(2);
const client = new MasheevClient({ url, token });
for await (const line of createInterface({ input: process.stdin })) {
  const messages = [{ role: "user", content: JSON.parse(line) }];
  const turn = await client.conversations.create({ peerId: "default", messages });
  console.log(JSON.stringify(turn.content));
}
