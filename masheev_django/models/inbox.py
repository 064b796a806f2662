from django.core.validators import MinValueValidator, RegexValidator
from django.db import models
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from .approval import Approver
from .base import PrimaryManager, translated_names


class ClientToolPolicy(models.TextChoices):
    ANY = "any", _("Any that are not switched off")
    LISTED = "listed", _("Only those switched on")
    NONE = "none", pgettext_lazy("client tools", "None")


@translated_names(
    _("inbox"),
    _("inboxes"),
    slug=_("slug"),
    name=_("name"),
    instructions=_("instructions"),
    model=_("model"),
    agent_name=_("agent name"),
    greeting=_("greeting"),
    placeholder=_("placeholder"),
    position=_("position"),
    hide_header=_("hide header"),
    image_hosts=_("image hosts"),
    allowed_origins=_("allowed origins"),
    client_tools=_("client tools"),
    tokens_per_day=_("tokens per day"),
    tool_calls_per_turn=_("tool calls per turn"),
    retention_days=_("retention days"),
    office_hours=_("office hours"),
    time_zone=_("time zone"),
)
class Inbox(models.Model):
    """One assistant: its instructions, tools, looks and limits."""

    slug = models.SlugField(unique=True, help_text=_("Pages and programs name the inbox by this."))
    name = models.CharField(max_length=100, blank=True)
    enabled = models.BooleanField(_("on"), default=True)
    instructions = models.TextField(
        blank=True, help_text=_("What the assistant is for, and how it should act.")
    )
    model = models.CharField(max_length=100, default="default")

    agent_name = models.CharField(max_length=60, blank=True)
    greeting = models.TextField(blank=True)
    placeholder = models.CharField(max_length=120, blank=True)
    questions = models.JSONField(_("suggested questions"), default=list, blank=True)
    position = models.CharField(
        max_length=5, choices=[("right", _("Right")), ("left", _("Left"))], default="right"
    )
    color_scheme = models.CharField(
        _("colour scheme"),
        max_length=5,
        choices=[("auto", _("Automatic")), ("light", _("Light")), ("dark", _("Dark"))],
        default="auto",
    )
    accent_color = models.CharField(
        _("accent colour"),
        max_length=7,
        blank=True,
        validators=[RegexValidator(r"^#[0-9a-fA-F]{6}\Z", _("Write a colour as #rrggbb."))],
    )
    hide_header = models.BooleanField(default=False)
    privacy_url = models.CharField(_("privacy link"), max_length=500, blank=True)
    require_consent = models.BooleanField(_("ask for consent first"), default=False)
    image_hosts = models.JSONField(
        default=list, blank=True, help_text=_("Hosts whose images answers may show.")
    )

    allowed_origins = models.JSONField(
        default=list, blank=True, help_text=_("Other sites that may embed it, such as https://shop.example.")
    )
    sign_in_required = models.BooleanField(_("sign-in required"), default=False)
    client_tools = models.CharField(max_length=6, choices=ClientToolPolicy, default=ClientToolPolicy.ANY)
    page_context = models.BooleanField(
        _("tell the assistant which page the visitor is on"),
        default=True,
        help_text=_(
            "The page's address, its title and any context that it gives are stored with each message."
        ),
    )
    attachments_allowed = models.BooleanField(
        _("visitors may attach files"),
        default=False,
        help_text=_("Images, PDF and text. They are stored with the conversation, and sent to the model."),
    )
    tokens_per_day = models.PositiveBigIntegerField(
        null=True, blank=True, help_text=_("The daily budget. Empty means the site's default.")
    )
    tool_calls_per_turn = models.PositiveSmallIntegerField(
        null=True, blank=True, help_text=_("Empty means the site's default.")
    )
    retention_days = models.PositiveSmallIntegerField(
        null=True,
        blank=True,
        validators=[MinValueValidator(1)],
        help_text=_("Delete conversations that have been idle this long. Empty keeps them."),
    )
    handoff_allowed = models.BooleanField(_("visitors may ask for a person"), default=False)
    notify_emails = models.JSONField(
        _("addresses to notify"),
        default=list,
        blank=True,
        help_text=_("Mailed when a request or a handoff waits."),
    )
    office_hours = models.TextField(
        blank=True, help_text=_("When staff answer, such as Mon-Fri 9-17. Empty promises visitors no time.")
    )
    time_zone = models.CharField(
        max_length=64, blank=True, help_text=_("Of the office hours. Empty means the site's.")
    )
    email = models.EmailField(
        _("reply address"),
        blank=True,
        help_text=_("Where a visitor's answer to one of the inbox's mails goes."),
    )
    site_url = models.CharField(
        _("site address"),
        max_length=200,
        blank=True,
        help_text=_(
            "For links in mail, such as https://shop.example. Empty means the address that staff use."
        ),
    )
    # It has articles or pages. A turn reads this row anyway, so an inbox without them costs no query.
    has_operator_sources = models.BooleanField(default=False, editable=False)

    objects = PrimaryManager["Inbox"]()

    class Meta:
        verbose_name_plural = _("inboxes")
        ordering = ["slug"]

    def __str__(self) -> str:
        return self.name or self.slug


@translated_names(description=_("description"), timeout=_("timeout"))
class InboxTool(models.Model):
    """An operator's override for one tool. Each empty field leaves the declaration as it is."""

    inbox = models.ForeignKey(Inbox, models.CASCADE, related_name="tools", db_index=False)
    name = models.CharField(max_length=64)
    enabled = models.BooleanField(null=True, blank=True)
    approval = models.CharField(_("added approval"), max_length=7, choices=Approver, blank=True)
    description = models.TextField(blank=True)
    timeout = models.FloatField(null=True, blank=True, validators=[MinValueValidator(0.1)])
    # An operator accepts a WebMCP tool's own word that it only reads, so it needs no approval.
    only_reads = models.BooleanField(default=False)
    # A client tool as a page first described it. Visitors control this, so it is only ever displayed.
    seen_definition = models.JSONField(null=True, blank=True, editable=False)
    # An operator named it as a client tool, which tells it from a server tool that has left the code.
    listed = models.BooleanField(default=False, editable=False)

    objects = PrimaryManager["InboxTool"]()

    class Meta:
        default_permissions = ()  # whoever may change the inbox may change its tools
        constraints = [models.UniqueConstraint(fields=["inbox", "name"], name="masheev_one_override")]

    def __str__(self) -> str:
        return self.name
