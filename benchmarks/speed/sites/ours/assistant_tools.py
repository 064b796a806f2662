from django.conf import settings

from masheev_django import tool

from ..shop import NEEDS_APPROVAL, TOOL_NAMES, Shop

for name in TOOL_NAMES:
    tool(needs_approval=name == NEEDS_APPROVAL)(getattr(Shop(), name))

for number in range(settings.EXTRA_TOOLS):
    name = TOOL_NAMES[number % len(TOOL_NAMES)]
    tool(name=f"{name}_{number}")(getattr(Shop(), name))
