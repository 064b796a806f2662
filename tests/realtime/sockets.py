import pytest
from websockets.exceptions import ConnectionClosed

PICK = {"name": "pick", "description": "Pick a colour.", "parameters": {"type": "object", "properties": {}}}


def address(server):
    return f"ws://127.0.0.1:{server.port}/masheev/socket/"


def closing_of(socket):
    """Reads to the end, and returns the last error's code and the close code."""
    with pytest.raises(ConnectionClosed) as closed:
        socket.until("the end")
    return socket.seen("error")[-1]["code"], closed.value.rcvd.code
