"""A Node process that runs one piece of JavaScript after another. Globals carry values between them."""

import json
import subprocess
from pathlib import Path

from tests.support.waiting import PATIENCE

ROOT = Path(__file__).parents[2]
BUILT_CLIENT = (ROOT / "masheev_django/static/masheev/client.js").as_uri()

_DRIVER = """
import { createInterface } from "node:readline";
const answer = console.log;
console.log = console.error;
globalThis.warnings = [];
console.warn = (...parts) => warnings.push(parts.join(" "));
globalThis.load = (name) => import(name);
globalThis.until = async (condition) => {
  while (!(await condition())) await new Promise((resolve) => setTimeout(resolve, 10));
};
const AsyncFunction = (async () => {}).constructor;
for await (const line of createInterface({ input: process.stdin })) {
  const { source, values, patience } = JSON.parse(line);
  const late = new Promise((_, reject) => setTimeout(reject, patience * 1000, new Error("Timed out")));
  try {
    Object.assign(globalThis, values);
    answer(JSON.stringify({ value: await Promise.race([new AsyncFunction(source)(), late]) }));
  } catch (error) {
    const { message, stack, code, status, payload } = error;
    answer(JSON.stringify({ error: { message, stack, code: code ?? payload?.code, status } }));
  }
}
"""


class Thrown(Exception):
    def __init__(self, error):
        super().__init__(error.get("stack"))
        self.message, self.code, self.status = (error.get(key) for key in ("message", "code", "status"))


class Node:
    def __init__(self):
        # In frontend/, `load("zod")` finds the installed package.
        self._process = subprocess.Popen(
            ["node", "--input-type=module", "--eval", _DRIVER],
            cwd=ROOT / "frontend",
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._process.kill()
        self._process.communicate()

    def run(self, source, **values):
        """Runs the body of an async function, with `values` as globals, and gives what it returns."""
        print(
            json.dumps({"source": source, "values": values, "patience": PATIENCE}), file=self._process.stdin
        )
        self._process.stdin.flush()
        answer = json.loads(self._process.stdout.readline() or '{"error": {"stack": "Node exited."}}')
        if "error" in answer:
            raise Thrown(answer["error"])
        return answer.get("value")

    def thrown(self, source, **values):
        try:
            value = self.run(source, **values)
        except Thrown as error:
            return error
        raise AssertionError(f"Nothing was thrown; it gave {value!r}")
