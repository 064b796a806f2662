// Every page works without this script, which adds live updates and a few conveniences.
(() => {
  const POLL_MS = 1000;
  const HIDDEN_POLL_MS = 10000;
  const TIMEOUT_MS = 15000;
  const transcript = document.getElementById("masheev-transcript");
  // Each part as the server last sent it, so that an unchanged one keeps its selection and open details.
  const sent = new WeakMap();

  function remember(region) {
    for (const part of region.children) sent.set(part, part.outerHTML);
  }

  function patch(region, fresh) {
    remember(fresh);
    const shown = new Map([...region.children].map((part) => [part.dataset.key, part]));
    const parts = [...fresh.children].map((part) => {
      const old = shown.get(part.dataset.key);
      return old && sent.get(old) === sent.get(part) ? old : part;
    });
    for (const old of shown.values()) if (!parts.includes(old)) old.remove();
    parts.forEach((part, index) => {
      if (region.children[index] !== part) region.insertBefore(part, region.children[index] ?? null);
    });
    Object.assign(region.dataset, fresh.dataset);
  }

  function show(html) {
    const following = transcript && transcript.scrollHeight - transcript.scrollTop - transcript.clientHeight < 40;
    const fragment = new DOMParser().parseFromString(html, "text/html");
    for (const fresh of fragment.querySelectorAll("[data-region]")) {
      patch(document.getElementById(fresh.id), fresh);
    }
    if (following) transcript.scrollTop = transcript.scrollHeight;
  }

  function follow(address, interval) {
    const url = new URL(address, location.href);
    let timer;
    let failures = 0;

    async function poll() {
      timer = undefined;
      if (transcript) url.searchParams.set("seen", transcript.dataset.revision);
      // A redirect is to the login page.
      const options = { redirect: "error", signal: AbortSignal.timeout(TIMEOUT_MS) };
      try {
        const response = await fetch(url, options);
        if (response.status === 200) show(await response.text());
        failures = response.ok ? 0 : failures + 1;
      } catch {
        failures += 1;
      }
      document.getElementById("masheev-offline").hidden = failures < 3;
      timer = setTimeout(poll, document.hidden || failures >= 3 ? HIDDEN_POLL_MS : interval);
    }

    document.addEventListener("visibilitychange", () => {
      if (document.hidden || !timer) return;
      clearTimeout(timer);
      poll();
    });
    for (const region of document.querySelectorAll("[data-region]")) remember(region);
    timer = setTimeout(poll, POLL_MS / 4);
  }

  function sendOnEnter(event) {
    const composing = event.isComposing || event.keyCode === 229;
    if (event.key !== "Enter" || event.shiftKey || composing) return;
    event.preventDefault();
    event.target.form.requestSubmit();
  }

  function submitOnce(form) {
    let submitted = false;
    form.addEventListener("submit", (event) => {
      if (submitted) event.preventDefault();
      submitted = true;
    });
    addEventListener("pageshow", () => {
      submitted = false;
    });
  }

  // Django refuses a form of more than 1,000 fields, which a long table of tools would reach.
  function sendOnlyChangedTools(tools) {
    const isChanged = (control) => {
      if (control.type === "checkbox") return control.checked !== control.defaultChecked;
      if (control.options) return !control.selectedOptions[0].defaultSelected;
      return control.value !== control.defaultValue;
    };
    tools.closest("form").addEventListener("formdata", ({ formData }) => {
      for (const row of tools.querySelectorAll("[data-tool]:not([data-changed])")) {
        const controls = [...row.querySelectorAll("[name]")];
        if (!controls.some(isChanged)) for (const control of controls) formData.delete(control.name);
      }
    });
  }

  function askForOtherTenant(typed) {
    const update = () => {
      const isChosen = typed.form.elements.for_tenant.value === "other";
      typed.closest(".form-row").classList.toggle("hidden", !isChosen);
      typed.required = isChosen;
      typed.disabled = !isChosen;
    };
    typed.form.addEventListener("change", update);
    addEventListener("pageshow", update);
    update();
  }

  // Django would refuse the whole request with a bare 400.
  function limitFiles({ target: input }) {
    const most = Number(input.dataset.mostFiles);
    input.setCustomValidity(input.files.length > most ? `Choose at most ${most} files at a time.` : "");
  }

  if (transcript) transcript.scrollTop = transcript.scrollHeight;
  for (const { dataset } of document.querySelectorAll("[data-live]")) {
    follow(dataset.live, Number(dataset.pollMs ?? POLL_MS));
  }
  for (const typed of document.querySelectorAll("input[name=other_tenant]")) askForOtherTenant(typed);
  for (const form of document.querySelectorAll("form[data-once], #apikey_form")) submitOnce(form);
  for (const tools of document.querySelectorAll(".masheev-tools")) sendOnlyChangedTools(tools);
  document.querySelector("[data-most-files]")?.addEventListener("change", limitFiles);
  document.querySelector(".masheev-composer textarea")?.addEventListener("keydown", sendOnEnter);
})();
