"""Makes the scripted model count tokens as a service does that caches each repeated prefix."""

import json
from dataclasses import replace

from masheev_django.conf import Limits

# The test settings lift some limits. These put them all back.
DEFAULT_LIMITS = Limits().model_dump(by_alias=True)
_BYTES_PER_TOKEN = 3


def caching(answer):
    """Wraps a function from a request to a `Reply`."""
    seen = set()

    def counted(request):
        prefix, read, cached = None, 0, 0
        for part in map(json.dumps, [request.get("tools"), *request["messages"]]):
            prefix, read = hash((prefix, part)), read + len(part) // _BYTES_PER_TOKEN
            cached = read if prefix in seen else cached
            seen.add(prefix)
        reply = answer(request)
        written = len(json.dumps([reply.text, reply.calls])) // _BYTES_PER_TOKEN
        return replace(reply, usage=(read, written), cached=cached)

    return counted
