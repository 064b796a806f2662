from django import forms
from django.contrib import auth, messages
from django.contrib.auth.decorators import login_required
from django.contrib.auth.mixins import LoginRequiredMixin
from django.core.exceptions import SuspiciousOperation
from django.http import HttpResponse, JsonResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone, translation
from django.views import generic
from django.views.decorators.cache import cache_page
from django_filters.views import FilterView

from .api import OrderFilter
from .models import Order


class OrderForm(forms.ModelForm):
    due = forms.SplitDateTimeField(required=False)

    class Meta:
        model = Order
        fields = ["title", "note", "status", "total", "gift", "due"]


class Own(LoginRequiredMixin):
    success_url = "/done/"

    def get_queryset(self):
        return Order.objects.filter(owner=self.request.user, tenant=self.request.get_host())


class OrderList(Own, generic.ListView):
    template_name = "orders.html"
    paginate_by = 1


class OrderSearch(Own, FilterView):
    template_name = "orders.html"
    filterset_class = OrderFilter


class OrderEdit(Own, generic.UpdateView):
    template_name = "form.html"
    form_class = OrderForm


class OrderDelete(Own, generic.DeleteView):
    pass


class ContactForm(forms.Form):
    prefix = "contact"
    email = forms.EmailField()
    topics = forms.MultipleChoiceField(choices=[("bill", "Bill"), ("post", "Post")], required=False)
    urgency = forms.IntegerField(initial=3)
    weight = forms.DecimalField(localize=True, required=False)


class Contact(generic.FormView):
    template_name = "form.html"
    form_class = ContactForm

    def form_valid(self, form):
        return JsonResponse(form.cleaned_data)


@login_required(login_url="/members/enter/")
def edit_order(request, pk):
    form = OrderForm(request.POST, instance=get_object_or_404(Order, pk=pk, owner=request.user))
    if not form.is_valid():
        return render(request, "form.html", {"form": form})
    form.save()
    messages.success(request, "Saved.")
    return redirect("/done/")


def inspect(request, **kwargs):
    """Shows the request."""
    return JsonResponse(
        {
            "user": request.user.get_username(),
            "url": request.build_absolute_uri(),
            "language": translation.get_language(),
            "zone": timezone.get_current_timezone_name(),
            "address": request.META["REMOTE_ADDR"],
            "kwargs": kwargs,
            "body": request.body.decode(),
        }
    )


async def who_async(request):
    user = await request.auser()
    return JsonResponse({"user": user.get_username(), "orders": await Order.objects.acount()})


@cache_page(60)
def cached(request):
    return HttpResponse(f"Hello {request.user}", content_type="text/plain")


def add_to_cart(request, sku):
    request.session["cart"] = request.session.get("cart", {}) | {sku: 1}
    return HttpResponse(headers={"HX-Trigger": '{"cart:changed": {"count": 1}}'})


def sign_out(request):
    auth.logout(request)
    return HttpResponse("Bye")


def crash(request):
    Order.objects.update(title="half done")
    request.session["half"] = "done"
    raise RuntimeError("the password is hunter2")


def answer(request, kind):
    match kind:
        case "refusal":
            messages.error(request, "Too late to cancel.")
            return redirect("/done/")
        case "shown-refusal":
            messages.error(request, "Too late to cancel.")
            return HttpResponse("".join(f"<p>{message}</p>" for message in messages.get_messages(request)))
        case "suspicious":
            raise SuspiciousOperation
        case "stream":
            return StreamingHttpResponse(iter(lambda: b"row\n", None), content_type="text/csv")
        case "file":
            return HttpResponse(b"%PDF\xff", content_type="application/pdf")
        case "unavailable":
            return HttpResponse("the password is hunter2", status=503)
    return HttpResponse("<form><p>Wrong code</p><input name='code'></form>")


def closed_to_all(get_response):
    return lambda request: redirect("/terms/")


def members_only(get_response):
    def middleware(request):
        request.user = auth.models.AnonymousUser()
        return get_response(request)

    return middleware


def rewriting(get_response):
    def middleware(request):
        request.path_info = "/crash/"
        return get_response(request)

    return middleware
