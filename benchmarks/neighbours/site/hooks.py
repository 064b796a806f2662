"""Site code that is slow, but only for the neighbour who is named after it."""

import time

from django.core.mail.backends.base import BaseEmailBackend


def _dawdle_for(ctx, username):
    if ctx.user.get_username() == username:
        time.sleep(1)


def instructions(ctx):
    _dawdle_for(ctx, "slow-instructions")
    return "You work for a shop."


def permission(ctx):
    _dawdle_for(ctx, "slow-permission")
    return True


class HungMail(BaseEmailBackend):
    def send_messages(self, messages):
        time.sleep(600)
