"""Each measure is `async def name(bench)`, and returns rows."""

from . import footprint, growth, peers, release, setups, sizes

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
        release.release,
        growth.long_conversation,
        growth.many_tools,
        growth.idle_sockets,
        growth.fewer_pings,
        growth.memory,
        footprint.start_up,
        footprint.tag,
        sizes.large_result,
        sizes.long_message,
        sizes.catch_up,
        sizes.listing,
        setups.doors,
        setups.responses,
        setups.anthropic,
        setups.python_client,
        setups.node_client,
        setups.wsgi,
        setups.postgresql,
    )
}
