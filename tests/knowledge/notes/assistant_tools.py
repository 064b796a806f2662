from masheev_django import Document, knowledge_source
from tests.site.models import Entry, Page, Release
from tests.support.waiting import wait_until


@knowledge_source(public=True, watch=[Page])
def notes():
    """Writes an `Entry` for each reading, and waits for a `Release` at the page "wait"."""
    Entry.objects.create(tool="reading")
    for page in Page.objects.order_by("pk").iterator(chunk_size=1):
        if page.path == "wait":
            wait_until(Release.objects.exists)
        yield Document(id=page.pk, title=page.path, text=page.template, url=f"/pages/{page.path}")
