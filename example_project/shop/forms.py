from django import forms

from .cart import MOST
from .models import Address
from .search import candidates, describes


class AddressForm(forms.ModelForm):
    class Meta:
        model = Address
        fields = ["name", "street", "postcode", "city"]


class AddToCart(forms.Form):
    product = forms.CharField(max_length=200)
    quantity = forms.IntegerField(min_value=1, max_value=MOST, required=False)

    def __init__(self, data, cart):
        super().__init__(data)
        self.cart = cart

    def clean_product(self):
        name = self.cleaned_data["product"]
        found = candidates(name)
        if not found:
            raise forms.ValidationError(f"The shop does not sell “{name}”.")
        if len(found) > 1 or not describes(name, found[0]):
            choices = " or ".join(each.name for each in found)
            raise forms.ValidationError(f"Nothing was added. Did you mean {choices}?")
        return found[0]

    def clean_quantity(self):
        quantity = self.cleaned_data["quantity"] or 1
        if (
            "product" in self.cleaned_data
            and self.cart.quantity(self.cleaned_data["product"]) + quantity > MOST
        ):
            raise forms.ValidationError(f"A cart holds at most {MOST} of one product.")
        return quantity

    def save(self):
        product, quantity = self.cleaned_data["product"], self.cleaned_data["quantity"]
        self.cart.set(product, self.cart.quantity(product) + quantity)
        return product, quantity
