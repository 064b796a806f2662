"""A site's own test, for `manage.py test`."""

from channels.testing import WebsocketCommunicator
from django.test import LiveServerTestCase

from masheev_django.testing import call, scripted_model
from tests.site.asgi import application
from tests.support.visitor import Visitor


class ChatOnALiveServer(LiveServerTestCase):
    host = "127.0.0.1"

    def test_a_turn(self):
        with scripted_model(call("echo", text="x"), "Done."):
            self.assertEqual(Visitor(self.live_server_url).open().say("Hello.")["content"], "Done.")

    async def test_a_socket(self):
        socket = WebsocketCommunicator(application, "/masheev/socket/")
        await socket.connect(30)
        await socket.send_json_to({"type": "hello", "token": "wrong"})
        self.assertEqual((await socket.receive_json_from(30))["code"], "session_ended")
        await socket.disconnect()
