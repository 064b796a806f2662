"""Each measure is `async def name(bench)`, and returns rows."""

from . import peers

MEASURES = {
    measure.__name__.replace("_", "-"): measure
    for measure in (
        peers.burst,
        peers.paced,
        peers.http,
        peers.first_visit,
        peers.first_text,
        peers.crowd,
        peers.capacity,
        peers.client_tool,
        peers.approval,
    )
}
