"""A stock Firefox, driven over WebDriver BiDi. Playwright can drive only its own build."""

import json
import shutil
import socket
from contextlib import ExitStack, suppress
from itertools import count

from websockets.sync.client import connect

from .process import Process
from .waiting import PATIENCE, wait_until

ENTER = "\ue007"
# Whatever is not for this machine goes to a proxy that is not there.
PREFERENCES = {"network.proxy.type": 1, "network.proxy.failover_direct": False, "network.trr.mode": 5}
FIND = """selector => [
    ...document.querySelectorAll(selector),
    ...[...document.querySelectorAll("masheev-widget, masheev-filled")]
        .flatMap(host => [...host.shadowRoot?.querySelectorAll(selector) ?? []]),
].filter(element => element.checkVisibility())"""


class CommandFailed(Exception):
    pass


class Firefox(Process):
    def __init__(self, directory):
        super().__init__(directory)
        program = shutil.which("firefox-esr") or shutil.which("firefox")
        assert program, "Install Firefox, as scripts/test does."
        self._sockets = ExitStack()
        no_proxy = self._sockets.enter_context(socket.socket())  # bound, so that nothing else listens there
        no_proxy.bind(("127.0.0.1", 0))
        unused = no_proxy.getsockname()[1]
        preferences = PREFERENCES | {
            f"network.proxy.{kind}{part}": value
            for kind in ("http", "ssl")
            for part, value in (("", "127.0.0.1"), ("_port", unused))
        }
        lines = [
            f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in preferences.items()
        ]
        (directory / "user.js").write_text("\n".join(lines))
        self.command = [program, "--headless", "--no-remote", "--profile", str(directory)]
        self.command += ["--remote-debugging-port", str(self.port)]
        self.errors = []  # that no script caught
        self._ids = count(1)

    def start(self):
        super().start()
        wait_until(lambda: "BiDi listening" in self.log)
        address = f"ws://127.0.0.1:{self.port}/session"
        self._socket = self._sockets.enter_context(
            connect(address, max_size=None, proxy=None, ping_interval=None)
        )
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])
        return self

    def __exit__(self, *error):
        self._sockets.close()
        self.kill()

    def send(self, method, **params):
        number = next(self._ids)
        self._socket.send(json.dumps({"id": number, "method": method, "params": params}))
        while (message := json.loads(self._socket.recv(PATIENCE * 2))).get("id") != number:
            if message.get("method") == "log.entryAdded" and message["params"]["type"] == "javascript":
                self.errors.append(message["params"]["text"])
        if message["type"] == "error":
            raise CommandFailed(f"{method}: {message['message']}")
        return message["result"]


class Tab:
    """Selectors reach into the widget, and match only what is drawn. Clicks and keys are real."""

    def __init__(self, firefox, profile):
        self._firefox = firefox
        self._id = firefox.send("browsingContext.create", type="tab", userContext=profile)["context"]

    def _send(self, method, **params):
        return self._firefox.send(method, context=self._id, **params)

    def _evaluate(self, expression):
        target = {"context": self._id}
        answer = self._firefox.send(
            "script.evaluate", expression=expression, target=target, awaitPromise=True
        )
        if answer["type"] == "exception":
            raise CommandFailed(answer["exceptionDetails"]["text"])
        return answer["result"]

    def goto(self, url):
        self._send("browsingContext.navigate", url=url, wait="complete")
        return self

    def reload(self):
        self._send("browsingContext.reload", wait="complete")

    def activate(self):
        self._send("browsingContext.activate")
        return self

    def evaluate(self, expression):
        return json.loads(
            self._evaluate(f"(async () => JSON.stringify(await ({expression}) ?? null))()")["value"]
        )

    def _all(self, selector):
        return f"({FIND})({json.dumps(selector)})"

    def expect(self, selector, *texts):
        """Waits until the matching elements are as many as the texts, and each has its text, or its value."""
        seen = None

        def matches():
            nonlocal seen
            with suppress(CommandFailed):  # between two pages
                seen = self.evaluate(f"{self._all(selector)}.map(each => each.value || each.textContent)")
                return len(seen) == len(texts) and all(
                    text in found if text else not found for text, found in zip(texts, seen, strict=True)
                )

        try:
            wait_until(matches)
        except TimeoutError:
            raise AssertionError(f"{selector} has {seen}, not {texts}") from None

    def click(self, selector, name=""):
        """Clicks the last match that has this text or label, once it stands still."""
        script = f"""(async () => {{
            const element = {self._all(selector)}.findLast(
                each => {json.dumps(not name)} ||
                    [each.textContent, each.ariaLabel].includes({json.dumps(name)}));
            const place = () => JSON.stringify(element.getBoundingClientRect());
            element.scrollIntoView({{block: "nearest"}});
            const before = place();
            await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
            return element.isConnected && before === place() && element;
        }})()"""

        def find():
            with suppress(CommandFailed):
                return self._evaluate(script).get("sharedId")

        self.activate()
        origin = {"type": "element", "element": {"sharedId": wait_until(find)}}
        steps = [{"type": "pointerMove", "x": 0, "y": 0, "origin": origin}]
        steps += [{"type": step, "button": 0} for step in ("pointerDown", "pointerUp")]
        self._send("input.performActions", actions=[{"type": "pointer", "id": "mouse", "actions": steps}])

    def type(self, text):
        self.click("textarea[part~=input]")
        steps = [{"type": step, "value": key} for key in text for step in ("keyDown", "keyUp")]
        self._send("input.performActions", actions=[{"type": "key", "id": "keys", "actions": steps}])

    def say(self, text):
        self.type(text + ENTER)
