import shutil

NAMES = ["chromium", "chromium-browser", "google-chrome"]
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def launch(playwright):
    """Starts the Chromium on PATH, or else Playwright's own."""
    found = next(filter(None, map(shutil.which, NAMES)), None)
    return playwright.chromium.launch(
        executable_path=found, args=[*QUIET, "--disable-gpu", "--enable-blink-features=WebMCP"]
    )
