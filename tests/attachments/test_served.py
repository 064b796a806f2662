"""Files over real connections: the socket, both program clients, WSGI and nginx."""

import os
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from masheev_django.client import Client, MasheevError
from masheev_django.models import Attachment
from tests.clients.conftest import key, node  # noqa: F401
from tests.clients.node import BUILT_CLIENT
from tests.resilience.test_nginx import Nginx
from tests.support.visitor import Visitor

LARGEST = 15 * 2**20


def upload(visitor, data, name="note.txt", **options):
    headers = {"Authorization": f"Bearer {visitor.token}"}
    return httpx2.post(
        f"{visitor.url}api/attachments/", files={"file": (name, data)}, headers=headers, timeout=60, **options
    )


def test_the_socket_takes_attachments(server, model):
    visitor = server.visitor(language="fr")
    assert upload(visitor, b"MZ", "a.exe").json()["message"].startswith("Seuls les images")
    file = upload(visitor, b"Cracked handle").json()
    with visitor.socket() as socket:
        socket.send("message", content="", attachments=[file["id"]])
        assert socket.until("message")["message"]["attachments"] == [file]
        socket.until("turn", status="done")
    assert "Cracked handle" in str(model.requests[-1])


def test_the_python_client_uploads_sends_and_downloads(server, model, key):  # noqa: F811
    with Client(f"{server.url}/masheev/", key) as client:
        first, second, third = (
            client.attachments.upload(text, "a.txt") for text in (b"One", b"Two", b"Three")
        )
        turn = client.conversations.create("Look", attachments=[first.id])
        client.conversations.send_message(turn.conversation_id, "", attachments=[second.id])
        client.attachments.discard(third.id)
        assert client.attachments.download(second.id) == b"Two"
        with pytest.raises(MasheevError, match="at most 15 MB"):
            client.attachments.upload(bytes(LARGEST + 1))
    assert (
        sorted(turn.conversation_id == each.conversation_id for each in Attachment.objects.all())
        == [True] * 2
    )


def test_the_javascript_client_uploads_sends_and_downloads(server, model, key, node):  # noqa: F811
    source = """
    const { attachments, conversations } = new (await load(bundle)).MasheevClient({ url, token });
    const sent = await attachments.upload(new File(["One"], "a.txt"));
    const unsent = await attachments.upload(new Blob(["Two"]));
    await conversations.create({ messages: [{ role: "user", content: "Look" }], attachments: [sent.id] });
    await attachments.discard(unsent.id);
    const refusal = await attachments.download(unsent.id).catch((error) => error.code);
    return [await (await attachments.download(sent.id)).text(), refusal];
    """
    given = {"bundle": BUILT_CLIENT, "url": f"{server.url}/masheev/", "token": key}
    assert node.run(source, **given) == ["One", "unknown_attachment"]
    assert Attachment.objects.get().conversation_id


def test_under_wsgi_files_go_both_ways(serve):
    server, data = serve(wsgi=True), os.urandom(600_000).hex().encode()

    def there_and_back(visitor):
        return visitor.get(f"attachments/{upload(visitor, data).json()['id']}/").content

    with ThreadPoolExecutor() as threads:
        assert list(threads.map(there_and_back, [server.visitor(), server.visitor()])) == [data, data]


def test_the_documented_nginx_passes_the_largest_file_and_no_more(server, tmp_path):
    with Nginx(tmp_path, [server, server]) as nginx:
        visitor = Visitor(nginx.url)
        visitor.http.verify = nginx.certificate
        visitor.open()
        data = b"word " * (LARGEST // 5)
        file = upload(visitor, data, verify=False).json()
        assert visitor.get(f"attachments/{file['id']}/").content == data
        assert upload(visitor, data + b"!", verify=False).json()["code"] == "file_too_large"
        too_large = upload(visitor, data * 2, verify=False)
        assert (too_large.status_code, "nginx" in too_large.text) == (413, True)
