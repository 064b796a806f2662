"""django-ag-ui, with its conversation store."""

from django.conf import settings
from django.urls import path
from django_ag_ui import AGUIServer, ToolGuardConfig, ToolRegistry, build_ag_ui_config, tool
from django_spec_agents.contrib.store.default_conversation_store import DefaultConversationStore
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from .shop import INSTRUCTIONS, NEEDS_APPROVAL, TOOL_NAMES, Shop

registry = ToolRegistry()
for name in TOOL_NAMES:
    tool(registry, destructive=name == NEEDS_APPROVAL)(getattr(Shop(), name))

model = OpenAIChatModel("scripted", provider=OpenAIProvider(base_url=settings.MODEL_URL, api_key="unused"))


def server(**options):
    store = DefaultConversationStore()
    return AGUIServer(
        registry,
        model=model,
        instructions=INSTRUCTIONS,
        csrf_exempt=True,
        conversation_store=store,
        **options,
    )


# Approvals are off by default, so only the measure that needs them pays for them.
guarded = server(config=build_ag_ui_config(tool_guard=ToolGuardConfig(enabled=True)), namespace="guarded")
urlpatterns = [path("agent/", server().urls), path("guarded/", guarded.urls)]
