"""Fetches a model once, and keeps a quantised copy that loads in seconds."""

import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured

from . import child

_NEEDED = ["*config.json", "tokenizer.json", "model*.safetensors", "model.safetensors.index.json"]
_FOUR_BITS_FROM_BYTES = 4 * 10**9  # smaller models lose too much at four bits


def download(model: str) -> Path:
    """The folder of a model that is ready to load. `model` is a name on the Hugging Face Hub, or a folder.

    Only the first call for a model needs the network or takes long, and it reports its progress on stderr.
    """
    from filelock import FileLock
    from huggingface_hub.constants import HF_ASSETS_CACHE

    folder = Path(model).expanduser()
    if any(folder.glob("*.uqff")):
        return folder.resolve()
    versions = [
        (str(file.resolve()), file.stat().st_mtime_ns) for file in sorted(folder.glob("*.safetensors"))
    ]
    digest = hashlib.sha256(repr(versions or model).encode()).hexdigest()[:12]
    ready = Path(HF_ASSETS_CACHE, "masheev", f"{folder.name}-{digest}")
    if not ready.exists():
        ready.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{ready}.lock"):
            if not ready.exists():
                _quantise(folder if folder.is_dir() else _fetch(model), ready)
    return ready


def _fetch(name: str) -> Path:
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, allow_patterns=_NEEDED, ignore_patterns="*/*"))
    except Exception as error:  # the Hub's errors share no base class
        raise ImproperlyConfigured(
            f"MODEL {name!r} is not a folder, and cannot be fetched from the Hugging Face Hub: {error}"
        ) from error


def _quantise(source: Path, ready: Path) -> None:
    size = sum(file.stat().st_size for file in source.glob("*.safetensors"))
    tokenizer = source / "tokenizer.json"
    if not size or not tokenizer.exists():
        raise ImproperlyConfigured(f"{source} holds no model: it needs *.safetensors and tokenizer.json")
    if b"<|im_start|>" not in tokenizer.read_bytes():
        raise ImproperlyConfigured(
            f"the model in {source} does not use the ChatML format, as SmolLM and Qwen do"
        )

    print("Quantising the model, once. This can take a few minutes.", file=sys.stderr, flush=True)
    unfinished = Path(f"{ready}.part")
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir()
    level = "Q4K" if size >= _FOUR_BITS_FROM_BYTES else "Q8_0"
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with child.start("quantise", source, unfinished / "weights.uqff", level, **pipes) as process:
        _, errors = process.communicate()
    if process.returncode:
        shutil.rmtree(unfinished)
        reason = errors.strip()[-500:] or "it was killed, most likely for lack of memory"
        raise ImproperlyConfigured(f"cannot quantise the model in {source}: {reason}")
    unfinished.rename(ready)
