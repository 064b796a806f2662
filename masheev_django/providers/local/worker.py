"""The child process that holds the weights. It runs as a script, and imports neither Django nor this package.

mistralrs cannot share a server's process: it holds the GIL while it loads, and on a CPU it keeps every prompt
that it has cached until it exits.
"""

import json
import os
import signal
import sys
from pathlib import Path
from typing import Any

_SHARED: dict[str, Any] = {
    "jinja_explicit": str(Path(__file__).with_name("verbatim.jinja")),
    "token_source": "none",
}


def quantise(sdk: Any, source: str, target: str, level: str) -> None:
    weights = sdk.Which.Plain(source, write_uqff=target, dtype=sdk.ModelDType.BF16)
    sdk.Runner(weights, in_situ_quant=level, **_SHARED)


def serve(sdk: Any, folder: str) -> None:
    """Answers each line of JSON on stdin with one on stdout, and ends when its parent does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # mistralrs logs to stdout
    shards = sorted(shard.name for shard in Path(folder).glob("*.uqff"))
    weights = sdk.Which.Plain(folder, from_uqff=shards, dtype=sdk.ModelDType.F32)
    runner: Any = None
    chunks: Any = None
    for line in sys.stdin:
        answer: dict[str, Any] = {}
        try:
            runner = runner or sdk.Runner(weights, max_seqs=1, **_SHARED)  # here, to report a failure
            match json.loads(line):
                case ["count", text]:
                    answer["tokens"] = len(runner.tokenize_text(text, False, None))
                case ["start", fields]:
                    chunks = runner.send_chat_completion_request(sdk.ChatCompletionRequest(**fields))
                case ["next"]:
                    chunk = next(chunks)
                    answer = {
                        "text": chunk.choices[0].delta.content or "",
                        "finish": chunk.choices[0].finish_reason,
                    }
                    if odds := chunk.choices[0].logprobs:
                        answer["odds"] = [(each.bytes, each.logprob) for each in odds.top_logprobs]
                    if chunk.usage:
                        answer |= {
                            "read": chunk.usage.prompt_tokens,
                            "written": chunk.usage.completion_tokens,
                        }
                case ["stop"]:
                    chunks = None  # generation ends once nothing listens
        except BaseException as error:  # a panic in Rust is not an Exception
            answer = {"error": repr(error)}
        print(json.dumps(answer), file=answers)


if __name__ == "__main__":
    import mistralrs

    job: Any = {"quantise": quantise, "serve": serve}[sys.argv[1]]
    job(mistralrs, *sys.argv[2:])
