"""Measures the memory and time that an upload takes, and what it does to another visitor's requests.

    python -m benchmarks.attachments

Each file goes over HTTP to a Daphne of its own. Extra memory is the growth of the server's peak resident
size, plus the whole peak of the process that reads the file. It needs Linux, for /proc.
"""

import os
import re
import tempfile
import threading
import time
from contextlib import suppress
from io import BytesIO
from pathlib import Path

import httpx2
import psutil
from PIL import Image, ImageFilter

from tests.attachments.samples import png_that_claims
from tests.support.site_server import SiteServer, sqlite_at

SIZE = (4032, 3024)
MOST_BYTES = 15 * 2**20
MODEL = {"PROVIDER": "openai", "MODEL": "unused", "BASE_URL": "http://127.0.0.1:9", "INPUTS": ["image"]}


def files():
    """Grain makes each file nearly as large as the limit allows, which is the worst case."""
    grain = Image.frombytes("RGB", SIZE, os.urandom(SIZE[0] * SIZE[1] * 3))
    photo = grain.filter(ImageFilter.GaussianBlur(0.6))
    partly = Image.new("RGB", SIZE, "teal")
    partly.paste(grain.crop((0, 0, SIZE[0], 1080)))
    for name, image, kind, options in [
        ("JPEG", photo, "JPEG", {"quality": 95}),
        ("progressive JPEG", photo, "JPEG", {"quality": 95, "progressive": True}),
        ("PNG", partly, "PNG", {}),
        ("PNG with alpha", partly.convert("RGBA"), "PNG", {}),
        ("HEIC", partly.filter(ImageFilter.GaussianBlur(3)), "HEIF", {"enc_params": {"preset": "ultrafast"}}),
        ("WebP", photo, "WEBP", {"quality": 90, "method": 0}),
        ("AVIF", photo, "AVIF", {"quality": 70, "speed": 10}),
    ]:
        image.save(out := BytesIO(), kind, **options)
        assert out.tell() <= MOST_BYTES, name
        yield f"12-megapixel {name}", out.getvalue()
    yield "900-megapixel PNG", png_that_claims(30_000, 30_000)


def megabytes(pid, field):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


def measure(server, data):
    visitor, pid = server.visitor(), server.process.pid
    headers = {"Authorization": f"Bearer {visitor.token}"}

    def upload(content):
        url = f"{server.url}/masheev/api/attachments/"
        return httpx2.post(url, files={"file": ("photo", content)}, headers=headers, timeout=60)

    upload(b"Starts the threads.").raise_for_status()
    done, child_peak, waits = threading.Event(), [0], []

    def watch_children():
        while not done.wait(0.005):
            with suppress(OSError, TypeError, psutil.Error):
                # Until it starts its own program, a child shows its parent's memory.
                readers = [each for each in psutil.Process(pid).children() if "-P" in each.cmdline()]
                child_peak.extend(megabytes(each.pid, "VmHWM") for each in readers)

    def ask_for_pages():
        with httpx2.Client() as other:
            while not done.wait(0.01):
                asked = time.perf_counter()
                other.get(f"{server.url}/masheev/api/csrf/")
                waits.append(time.perf_counter() - asked)

    Path(f"/proc/{pid}/clear_refs").write_text("5")  # forgets the peak so far
    before = megabytes(pid, "VmRSS")
    watchers = [threading.Thread(target=job) for job in (watch_children, ask_for_pages)]
    for watcher in watchers:
        watcher.start()
    started = time.perf_counter()
    answer = upload(data)
    seconds = time.perf_counter() - started
    done.set()
    for watcher in watchers:
        watcher.join()
    assert answer.status_code in (201, 413), server.log
    grown, reader = megabytes(pid, "VmHWM") - before, max(child_peak)
    return (
        f"{answer.json().get('code', 'accepted')} in {seconds:.2f} s, with {grown + reader:.0f} MB "
        f"({grown:.0f} in the server, {reader:.0f} in the reader); "
        f"the slowest other request took {max(waits, default=0) * 1000:.0f} ms"
    )


def main():
    for name, data in files():
        with tempfile.TemporaryDirectory() as folder:
            server = SiteServer(
                Path(folder),
                DATABASES=sqlite_at(f"{folder}/db.sqlite3"),
                MASHEEV={"MODELS": {"default": MODEL}},
            )
            server.manage("migrate")
            server.manage("shell", "-c", "Inbox.objects.update(attachments_allowed=True)")
            with server:
                print(f"{name} of {len(data) / 1e6:.1f} MB: {measure(server, data)}", flush=True)


if __name__ == "__main__":
    main()
