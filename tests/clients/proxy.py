"""Stands between a client and the site, to lose answers and to shorten waits."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import requests


class Proxy(ThreadingHTTPServer):
    def __init__(self, site):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.site = site
        self.url = f"http://127.0.0.1:{self.server_port}/masheev/"
        self.lose = []  # path endings: the next answer to each is lost after the site has acted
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
        with requests.Session() as http:
            http.trust_env = False
            answer = http.request(
                self.command,
                proxy.site + self.path,
                params={"wait": proxy.wait},
                data=self.rfile.read(int(self.headers.get("Content-Length", 0))),
                headers={"Authorization": self.headers["Authorization"]},
                timeout=60,
            )
        if lost := next(filter(path.endswith, proxy.lose), None):
            proxy.lose.remove(lost)
            return
        self.send_response(answer.status_code)
        self.send_header("Content-Length", len(answer.content))
        self.end_headers()
        self.wfile.write(answer.content)

    do_GET = do_POST = forward

    def log_message(self, *args):
        pass
