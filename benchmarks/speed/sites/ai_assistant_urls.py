"""django-ai-assistant. It finds the model through `OPENAI_BASE_URL`."""

from django.urls import include, path
from django_ai_assistant import AIAssistant, method_tool

from .shop import INSTRUCTIONS, TOOL_NAMES, Shop

for name in TOOL_NAMES:
    setattr(Shop, name, method_tool(getattr(Shop, name)))


class ShopAssistant(AIAssistant, Shop):
    id = "shop"
    name = "Shop"
    instructions = INSTRUCTIONS
    model = "scripted"


urlpatterns = [path("ai-assistant/", include("django_ai_assistant.urls"))]
