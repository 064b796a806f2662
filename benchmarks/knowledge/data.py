"""The benchmark's passages and questions."""

import gzip
import json
import re
from importlib.resources import files


def read(folder, name):
    with gzip.open(folder / f"{name}.jsonl.gz", "rt") as lines:
        return [json.loads(line) for line in lines]


def package_docs():
    """Yields `(title, text)` from the documentation inside botocore, each the size of one passage."""
    seen, waiting = set(), ""
    for service in sorted(files("botocore").joinpath("data").glob("*/*/service-2.json.gz")):
        with gzip.open(service) as file:
            described = json.load(file)
        shapes = described["shapes"]
        members = [member for shape in shapes.values() for member in shape.get("members", {}).items()]
        for name, thing in (*described["operations"].items(), *shapes.items(), *members):
            text = " ".join(re.sub(r"<[^>]*>", " ", thing.get("documentation", "")).split())
            for sentence in () if text in seen else re.split(r"(?<=\.) ", text):
                waiting += f" {sentence}"
                if len(waiting) >= 250:
                    yield f"{described['metadata']['serviceFullName']} {name}", waiting[1:690]
                    waiting = ""
            seen.add(text)
