"""Pages with forms, for the page tools."""
# ruff: noqa: E501

import subprocess
from functools import cache

from django import forms

from tests.support import call

from .driver import PACKAGES


class Delivery(forms.Form):
    name = forms.CharField(max_length=20, initial="Sam")
    notes = forms.CharField(widget=forms.Textarea({"rows": 2}), required=False)
    country = forms.ChoiceField(choices=[("ie", "Ireland"), ("pt", "Portugal")])
    speed = forms.ChoiceField(choices=[(1, "Slow"), (2, "Fast")], widget=forms.RadioSelect, initial=1)
    extras = forms.MultipleChoiceField(
        choices=[("w", "Wrap"), ("c", "Card"), ("b", "Bag")],
        widget=forms.CheckboxSelectMultiple,
        initial=["b"],
    )
    day = forms.DateField(widget=forms.DateInput({"type": "date"}), required=False)
    insured = forms.BooleanField(required=False)


FORM = f'<main><h1>Delivery</h1><form method="post">{Delivery()}<button>Save</button></form></main>'
VALUES = {
    "Name": "Ana",
    "notes": "Ring\ntwice",
    "Country": "portugal",
    "Speed": "Fast",
    "Extras": "Wrap; Card",
    "Day": "2030-01-02",
    "Insured": "yes",
}
REACT = """
import { createElement as h, useState } from "react";
import { createRoot } from "react-dom/client";

function Form() {
  const [state, setState] = useState({name: "Sam", notes: "", country: "ie", city: "Cork", speed: "Slow", insured: false});
  const set = (name, part = "value") => ({target}) => setState(old => ({...old, [name]: target[part]}));
  const field = (label, ...element) => h("label", null, label, h(...element));
  const options = values => values.map(value => h("option", {key: value}, value));
  const cities = state.country === "ie" ? ["Cork", "Sligo"] : ["Faro", "Porto"];
  return h("form", null,
    field("Name", "input", {value: state.name, onChange: set("name")}),
    field("Notes", "textarea", {value: state.notes, onChange: set("notes")}),
    field("Country", "select", {value: state.country, onChange: set("country")}, options(["ie", "pt"])),
    field("City", "select", {value: state.city, onChange: set("city")}, options(cities)),
    ...["Slow", "Fast"].map(value =>
      field(value, "input", {type: "radio", name: "speed", value, checked: state.speed === value, onChange: set("speed")})),
    field("Insured", "input", {type: "checkbox", checked: state.insured, onChange: set("insured", "checked")}),
    field("Fixed", "input", {value: "as is", onChange() {}}),
    h("output", null, Object.values(state).join()));
}
createRoot(document.querySelector("main")).render(h(Form));
"""


@cache
def react_form():
    """The script of a form whose every input is controlled by React."""
    command = [PACKAGES / ".bin/esbuild", "--bundle", "--minify"]
    return subprocess.run(
        command, input=REACT, cwd=PACKAGES.parent, capture_output=True, text=True, check=True
    ).stdout


def fill(values):
    return call("fill_form", fields=[{"label": label, "value": value} for label, value in values.items()])
