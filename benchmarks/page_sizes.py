"""Sizes of Oscar's pages as a view tool's results, now and in 0.1.0: `python -m benchmarks.page_sizes`.

It builds the shop of tests/real_sites/, which takes a minute or two.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.docs.pages import ROOT
from tests.install.conftest import uv
from tests.install.project import Project
from tests.real_sites.test_oscar import ROWS, SETTINGS, URLS
from tests.upgrade.record import RELEASED

# It uses only what both versions have.
MEASURE = """
import json
from django.contrib.auth.models import User
from django.contrib.sessions.backends.db import SessionStore
from pydantic import BaseModel
from masheev_django import ToolContext, view_tool
from masheev_django.tools import IN_PROCESS, Visit, model_text, registry, run_scoped

class Query(BaseModel):
    q: str

pages = [
    ("catalogue:index", {}),
    ("search:search", {"q": "linen"}),
    ("catalogue:detail", {"product_slug": "tin-mug", "pk": "4"}),
    ("basket:summary", {}),
    ("customer:address-list", {}),
]
visit, sizes = Visit(host="localhost", authenticator=IN_PROCESS), {}
for number, (url_name, arguments) in enumerate(pages):
    name, params = f"page{number}", Query if "q" in arguments else None
    view_tool(url_name, name=name, description="A page.", params=params)
    tool, ctx = registry.get(name), ToolContext(User.objects.get(), SessionStore(), {}, None, None, visit)
    result = run_scoped(tool, ctx, tool.parse(arguments))
    assert result["success"], result
    sizes[url_name] = len(model_text(result).encode())
print(json.dumps(sizes))
"""
FILL_BASKET = """
from oscar.apps.basket.models import Basket
from oscar.apps.catalogue.models import Product
from oscar.apps.partner.strategy import Selector
basket = Basket.objects.create(owner=User.objects.get())
basket.strategy = Selector().strategy()
for product in Product.objects.filter(pk__in=[3, 4]):
    basket.add_product(product)
"""


def build_shop(folder):
    uv("venv", "--no-project", "--python", sys.executable, folder / "env")
    requirements = ["-r", "pyproject.toml", "-r", "tests/real_sites/requirements.txt"]
    uv("pip", "install", "--python", folder / "env", *requirements)
    shop = Project(folder, folder / "env/bin/python")
    shop.run("-m", "django", "startproject", "mysite", ".")
    shop.add(SETTINGS, to="mysite/settings.py")
    shop.add(f"from django.urls import include\n{URLS}", to="mysite/urls.py")
    shop.manage("migrate")
    shop.manage("shell", "-c", f"from django.core.management import call_command\n{ROWS}{FILL_BASKET}")
    return shop


def sizes(shop, package):
    shop.env["PYTHONPATH"] = str(package)
    return json.loads(shop.manage("shell", "--no-imports", "-c", MEASURE).splitlines()[-1])


def main():
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as release:
        archive = subprocess.check_output(["git", "archive", RELEASED, "masheev_django"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", release], input=archive, check=True)
        shop = build_shop(Path(folder))
        before, now = sizes(shop, release), sizes(shop, ROOT)
    before["all"], now["all"] = sum(before.values()), sum(now.values())
    for page in now:
        print(f"{page:24} {before[page]:5} bytes in 0.1.0, {now[page]:5} now: {now[page] / before[page]:.2f}")


if __name__ == "__main__":
    main()
