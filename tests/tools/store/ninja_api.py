from django.urls import path
from ninja import Form, NinjaAPI, PatchDict, Query, Schema
from ninja.security import HttpBearer, django_auth

api = NinjaAPI(urls_namespace="ninja", docs_url=None, openapi_url=None)


class Note(Schema):
    title: str
    tags: list[str] = []


class Filters(Schema):
    word: str
    limit: int = 5


class Bearer(HttpBearer):
    def authenticate(self, request, token):
        return token


@api.get("/search")
def search(request, filters: Query[Filters]):
    """Search the notes."""
    return filters.dict()


@api.post("/by-form")
def by_form(request, note: Form[Note]):
    return note.dict()


@api.post("/several")
def several(request, notes: list[Note]):
    return [note.title for note in notes]


@api.get("/partner", auth=Bearer())
def partner(request):
    return {}


@api.get("/notes/{number}", auth=django_auth)
def read(request, number: int):
    return {"title": "Shopping", "tags": ["home"]}


@api.patch("/notes/{number}", auth=django_auth)
def change(request, number: int, note: PatchDict[Note], notify: bool = False):
    return {"number": number, "note": note, "notify": notify, "by": request.user.username}


urlpatterns = [path("ninja/", api.urls)]
