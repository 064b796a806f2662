"""Stands between a client and the site, to lose answers, to answer in its place and to shorten waits."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import requests


class Proxy(ThreadingHTTPServer):
    def __init__(self, site):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.site = site
        self.url = f"http://127.0.0.1:{self.server_port}/masheev/"
        self.lose = []  # path endings: the next answer to each is lost after the site has acted
        self.instead = []  # (status, body) for each of the next requests, which the site does not get
        self.wait = None  # seconds after which the site answers `running`
        self.paths = []
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def forward(self):
        proxy, path = self.server, self.path.partition("?")[0]
        proxy.paths.append(path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if proxy.instead:
            self.answer(*proxy.instead.pop(0))
            return
        with requests.Session() as http:
            http.trust_env = False
            answer = http.request(
                self.command,
                proxy.site + self.path,
                params={"wait": proxy.wait},
                data=body,
                headers={"Authorization": self.headers["Authorization"]},
                timeout=60,
            )
        if lost := next(filter(path.endswith, proxy.lose), None):
            proxy.lose.remove(lost)
            return
        self.answer(answer.status_code, answer.content)

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_DELETE = forward

    def log_message(self, *args):
        pass
