from contextlib import contextmanager
from contextvars import ContextVar

current = ContextVar("tenant")


@contextmanager
def activate(tenant):
    token = current.set(tenant)
    try:
        yield
    finally:
        current.reset(token)


def tenant_of(request):
    return request.get_host().partition(".")[0]


def middleware(get_response):
    def respond(request):
        with activate(tenant_of(request)):
            return get_response(request)

    return respond


def context(request):
    return {"tenant": tenant_of(request)}


def instructions(ctx):
    return f"You work for {ctx.context['tenant']}."


def around_tool(ctx):
    return activate(ctx.context["tenant"])
