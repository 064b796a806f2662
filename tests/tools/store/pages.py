"""Function views with forms, written as sites write them."""

from django import forms
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_required, permission_required
from django.contrib.auth.models import Group, User
from django.contrib.auth.views import PasswordChangeView
from django.core.mail import EmailMessage, send_mail
from django.db import transaction
from django.http import HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, re_path
from django.utils.html import format_html
from django.views import generic
from django.views.decorators.http import require_POST
from rest_framework.decorators import api_view
from rest_framework.response import Response

from .models import Order

Orders = forms.modelformset_factory(Order, fields=["title", "total"], extra=0, can_delete=True)
HAND_WRITTEN = []  # the last is the page that `by_hand` shows


class NoteForm(forms.ModelForm):
    class Meta:
        model = Order
        fields = ["title", "note", "status", "gift"]


class OptionalForm(forms.ModelForm):
    class Meta:
        model = Order
        fields = ["note", "gift"]


class SearchForm(forms.Form):
    q = forms.CharField()


class RevisionForm(forms.Form):
    title = forms.CharField()
    text = forms.CharField(help_text="Plain <b>text</b>.<br>No links.")
    revision = forms.IntegerField(widget=forms.HiddenInput)


@login_required
def edit(request, pk):
    form = NoteForm(request.POST or None, instance=get_object_or_404(Order, pk=pk, owner=request.user))
    if form.is_valid():
        form.save()
        messages.success(request, format_html("<b>{}</b> was saved.", form.instance.title))
        return redirect("/orders/")
    return render(request, "form.html", {"form": form})


def saves_on_get(request, pk):
    form = OptionalForm(request.POST, instance=Order.objects.get(pk=pk))
    form.save()
    request.session["saved"] = True
    return redirect("/orders/")


@require_POST
def only_post(request, pk):
    NoteForm(request.POST, instance=Order.objects.get(pk=pk)).save()
    return JsonResponse({})


def edit_all(request):
    formset = Orders(request.POST or None, queryset=Order.objects.filter(owner=request.user).order_by("pk"))
    if formset.is_valid():
        formset.save()
        return redirect("/orders/")
    return render(request, "form.html", {"form": formset})


def find(request):
    return JsonResponse(SearchForm(request.GET).data.dict())


def by_hand(request):
    if request.method == "POST":
        return JsonResponse({"query": request.GET.dict(), "body": dict(request.POST.lists())})
    return HttpResponse(HAND_WRITTEN[-1])


def demanding(request):
    return HttpResponse(request.POST["code"])


def go(request):
    if level := request.POST.get("level"):
        messages.add_message(request, int(level), "A message.")
    return redirect(request.POST.get("next") or HAND_WRITTEN[-1].format(request.POST.get("part")))


def rejecting(request):
    verdict = "<p>No.</p>" if request.method == "POST" else ""
    return HttpResponse(f"<form method=post>{verdict}<input name=p-title></form>")


def delegating(request):
    return by_hand(request)


class Prefilled(generic.FormView):
    """An edit that is no `UpdateView`."""

    template_name = "form.html"
    form_class = RevisionForm

    def get_initial(self):
        return {"title": "Tea", "text": "Boil water.", "revision": 7}

    def form_valid(self, form):
        return JsonResponse(form.cleaned_data | self.kwargs)


class Resend(generic.View):
    def post(self, request):
        send_mail("Your receipt", "", None, ["customer@example.com"])
        return JsonResponse({})

    def get(self, request):
        return self.post(request)


@api_view(["GET", "DELETE"])
def purge(request):
    send_mail("Purged", "", None, ["customer@example.com"])
    return Response({})


class DrawnElsewhere(generic.FormView):
    form_class = NoteForm

    def get(self, request, pk):
        return redirect("/orders/")

    def get_form_kwargs(self):
        return super().get_form_kwargs() | {"instance": Order.objects.get(pk=self.kwargs["pk"])}

    def form_valid(self, form):
        form.save()
        return redirect("/orders/")


def mail_the_customer():
    EmailMessage("Your receipt", "", None, ["customer@example.com"]).send()


def remind(request):
    mail_the_customer()
    return JsonResponse({}) if request.method == "POST" else redirect("/orders/")


def announce(request):
    mail_the_customer()
    return render(request, "form.html", {"form": SearchForm(request.POST or None)})


def invite(request):
    form = SearchForm(request.POST or None)
    if request.method != "POST" or not form.is_valid():
        Group.objects.create(name="opened")
        transaction.on_commit(lambda: HAND_WRITTEN.append("committed"))
        return render(request, "form.html", {"form": form})
    mail_the_customer()
    return JsonResponse({})


def review(request):
    if request.method == "POST":
        return JsonResponse(request.POST.dict())
    return render(request, "review.html", {"order": Order.objects.get(title="Lamp")})


def flash(request):
    return JsonResponse({"shown": list(map(str, messages.get_messages(request)))})


def sign_in(request):
    login(request, User.objects.earliest("pk"))
    return redirect("/orders/")


def catch_all(request, address):
    return JsonResponse({"address": address})


urlpatterns = [
    path("pages/<int:pk>/", edit, name="page-edit"),
    path("pages/<int:pk>/careless/", saves_on_get, name="saves-on-get"),
    path("pages/<int:pk>/post/", only_post, name="only-post"),
    path("pages/all/", edit_all, name="edit-all"),
    path("pages/find/", find, name="find"),
    path("pages/by-hand/", by_hand, name="by-hand"),
    path("pages/delegating/", delegating, name="delegating"),
    path("pages/articles/<int:pk>/", Prefilled.as_view(), name="article"),
    path("pages/articles/named/<slug:slug>/", Prefilled.as_view(), name="article"),
    path("pages/demanding/", demanding, name="demanding"),
    path("pages/resend/", Resend.as_view(), name="resend"),
    path("pages/purge/", purge, name="purge"),
    path("pages/<int:pk>/elsewhere/", DrawnElsewhere.as_view(), name="drawn-elsewhere"),
    path("pages/rejecting/", rejecting, name="rejecting"),
    *(
        path(f"pages/{view.__name__}/", view, name=view.__name__)
        for view in (remind, announce, invite, review)
    ),
    path("pages/flash/", flash, name="flash"),
    path("pages/sign-in/", sign_in, name="sign-in"),
    path(
        "pages/<int:pk>/generic/",
        generic.UpdateView.as_view(model=Order, fields=["title"]),
        name="generic-edit",
    ),
    path("pages/go/", go, name="go"),
    path("pages/guarded/", permission_required("auth.view_user", raise_exception=True)(find), name="guarded"),
    path("pages/password/", PasswordChangeView.as_view(), name="password"),
    re_path(r"^pages/tree/((?:\w+/)*)$", catch_all, name="tree"),
]
