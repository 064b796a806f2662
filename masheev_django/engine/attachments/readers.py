"""Says who could make use of a file: the model, or else a tool or staff."""

from ...conf import ModelConfig, config
from ...models import Attachment, Inbox, InboxTool
from ...tools import registry
from ..base.tokens import TOKENS_PER_IMAGE, estimate_tokens
from ..completion.provider_pool import test_providers
from ..completion.room import Room, StatedRoom

_MOST_PDF_PAGES = 100  # Anthropic's and OpenAI's limit
# Above this a PDF goes as its text if it has any. Bedrock refuses more.
_MOST_PDF_BYTES = 4_500_000
_NO_MODEL = ModelConfig(provider="")


def model_of(inbox: Inbox) -> ModelConfig:
    return test_providers[-1].config if test_providers else config().models.get(inbox.model, _NO_MODEL)


def room_for_files(model: ModelConfig) -> int | None:
    """Returns the tokens that one message's files may take. Half the room is kept for the conversation."""
    room = Room.of(model, model.learned.get("room") or StatedRoom()).input
    return room and room // 2


def tokens_as_file(attachment: Attachment) -> int:
    """Services give the model a picture of each page, and its text."""
    return TOKENS_PER_IMAGE * (attachment.pages or 1) + estimate_tokens(attachment.text)


def takes_as_file(model: ModelConfig, attachment: Attachment, room: int | None) -> bool:
    if attachment.kind not in model.inputs or (attachment.pages or 0) > _MOST_PDF_PAGES:
        return False
    if attachment.text and attachment.size > _MOST_PDF_BYTES:
        return False
    return attachment.kind == "image" or room is None or tokens_as_file(attachment) <= room


def model_reads(inbox: Inbox, attachment: Attachment) -> bool:
    model = model_of(inbox)
    return bool(attachment.text) or takes_as_file(model, attachment, room_for_files(model))


def can_pass_on(inbox: Inbox) -> bool:
    """Tells whether a file that the model cannot read could still reach staff or a tool."""
    if inbox.handoff_allowed:
        return True
    switches = dict(
        InboxTool.objects.filter(inbox=inbox).exclude(enabled=None).values_list("name", "enabled")
    )
    takers = (tool for tool in registry.all() if tool.attachment_parameters)
    return any(switches.get(tool.name, tool.starts_on_in(inbox.slug)) for tool in takers)
