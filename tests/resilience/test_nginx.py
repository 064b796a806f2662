"""Runs the set-up in docs/deployment.md, with only its addresses and paths changed."""

import re
import ssl
import subprocess

import pytest

from masheev_django.models import Session
from tests.support import call
from tests.support.process import Process
from tests.support.services import find_program
from tests.support.site_server import ROOT
from tests.support.visitor import Socket, Visitor

from .scenes import states

PAGE = (ROOT / "docs" / "deployment.md").read_text()


def block(language):
    return re.search(f"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


class Nginx(Process):
    def __init__(self, directory, servers, directives=""):
        super().__init__(directory)
        self.url, self.certificate = f"https://127.0.0.1:{self.port}", str(directory / "certificate.pem")
        request = (
            "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key.pem -out certificate.pem"
        )
        names = ["-addext", "subjectAltName=IP:127.0.0.1"]
        subprocess.run([*request.split(), *names], cwd=directory, check=True, capture_output=True)

        site = re.sub(r":800(\d);", lambda port: f":{servers[int(port[1]) - 1].port};", block("nginx"))
        site = site.replace("listen 443", f"listen 127.0.0.1:{self.port}")
        site = site.replace("/etc/ssl/mysite", str(directory))
        site = site.replace("proxy_http_version", f"{directives} proxy_http_version")
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        folders = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
        in_the_foreground = "daemon off; master_process off; pid nginx.pid; events {}"
        http = f"http {{ access_log off; {folders} {site} }}"
        (directory / "nginx.conf").write_text(in_the_foreground + http)
        self.command = [
            find_program("nginx", "/usr/sbin"),
            "-p",
            directory,
            "-c",
            "nginx.conf",
            "-e",
            "stderr",
        ]


@pytest.fixture
def deployment(serve_two, start, redis, tmp_path):
    exec(block("python").replace("redis://127.0.0.1:6379/0", redis.url), settings := {})
    del settings["__builtins__"], settings["MASHEEV"]["MODELS"]
    servers = serve_two(**settings)
    return *start(Nginx(tmp_path, servers)), servers


def test_the_documented_deployment_serves_turns_and_outlives_a_process(deployment, model, user):
    nginx, servers = deployment
    visitor = Visitor(nginx.url)
    visitor.http.verify = nginx.certificate
    visitor.http.get(f"{nginx.url}/login-as/{user.username}/").raise_for_status()
    visitor.open(headers={"Origin": nginx.url, "X-Forwarded-For": "192.0.2.1"})
    visit = Session.objects.get(user=user).visit
    assert (visit["address"], visit["secure"]) == ("127.0.0.1", True)
    visitor.say("Hello.")

    def chat():
        tls = ssl.create_default_context(cafile=nginx.certificate)
        with Socket(f"wss://127.0.0.1:{nginx.port}/masheev/socket/", nginx.url, ssl=tls) as socket:
            socket.send("hello", token=visitor.token, conversationId=visitor.conversation_id)
            socket.until("ready")
            model.script(call("send_note", to="staff"))
            done = visitor.decide(visitor.say("Tell staff."))
            return states(socket.until("turn", status="done", turnId=done["turnId"]))

    assert chat() == ["succeeded"]
    assert all("/masheev/" in server.log for server in servers)
    servers[0].kill()
    assert chat() == ["succeeded"]

    too_large = visitor.post("conversations/", {"padding": "x" * 2_000_000})
    assert (too_large.status_code, "nginx" in too_large.text) == (413, True)
