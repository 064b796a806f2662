// Conveniences for the admin's ordinary forms.

export function submitOnce(form: HTMLFormElement): void {
  let submitted = false;
  form.addEventListener("submit", (event) => {
    if (submitted) event.preventDefault();
    submitted = true;
  });
  addEventListener("pageshow", () => {
    submitted = false;
  });
}

type Control = HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement;

function isChanged(control: Control): boolean {
  if (control instanceof HTMLSelectElement) return !control.selectedOptions[0]?.defaultSelected;
  if (control instanceof HTMLInputElement && control.type === "checkbox") {
    return control.checked !== control.defaultChecked;
  }
  return control.value !== control.defaultValue;
}

/** Django refuses a form of more than 1,000 fields, which a long table of tools would reach. */
export function sendOnlyChangedTools(tools: HTMLElement): void {
  tools.closest("form")?.addEventListener("formdata", ({ formData }) => {
    for (const row of tools.querySelectorAll("[data-tool]:not([data-changed])")) {
      const controls = [...row.querySelectorAll<Control>("[name]")];
      if (!controls.some(isChanged)) for (const control of controls) formData.delete(control.name);
    }
  });
}

export function askForOtherTenant(typed: HTMLInputElement): void {
  const update = () => {
    const choice = typed.form?.elements.namedItem("for_tenant") as RadioNodeList | null;
    const isChosen = choice?.value === "other";
    typed.closest(".form-row")?.classList.toggle("hidden", !isChosen);
    typed.required = isChosen;
    typed.disabled = !isChosen;
  };
  typed.form?.addEventListener("change", update);
  addEventListener("pageshow", update);
  update();
}

/** Django would refuse the whole request with a bare 400. */
export function limitFiles(input: HTMLInputElement): void {
  input.addEventListener("change", () => {
    const isOver = (input.files?.length ?? 0) > Number(input.dataset.mostFiles);
    input.setCustomValidity(isOver ? (input.dataset.tooMany ?? "") : "");
  });
}
