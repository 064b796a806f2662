"""Renders the widget's tag and an empty inclusion tag, and prints the seconds and queries that they take."""

import json
from statistics import median
from timeit import timeit

import django
from django.db import connection
from django.template import Context, Engine, Library
from django.test import RequestFactory
from django.test.utils import CaptureQueriesContext

RENDERS = 2000
register = Library()


@register.inclusion_tag("empty.html")
def empty():
    return {}


def measure():
    pages = {"widget": "{% masheev_widget %}", "empty": "{% empty %}"}
    in_memory = ("django.template.loaders.locmem.Loader", {"empty.html": ""})
    engine = Engine(
        loaders=[("django.template.loaders.cached.Loader", [in_memory])],
        builtins=["masheev_django.templatetags.masheev", __name__],
    )
    context = Context({"request": RequestFactory().get("/")})
    templates = {name: engine.from_string(source) for name, source in pages.items()}
    with CaptureQueriesContext(connection) as queries:
        assert "widget.js" in templates["widget"].render(context)
        rounds = [
            {
                name: timeit(lambda page=page: page.render(context), number=RENDERS)
                for name, page in templates.items()
            }
            for _ in range(9)
        ]
    return {"queries": len(queries)} | {
        name: median(each[name] for each in rounds) / RENDERS for name in pages
    }


django.setup()
print(json.dumps(measure()))
