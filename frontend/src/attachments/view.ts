import type { AttachedFile } from "../protocol.js";
import { h, icon, iconButton, isolated, linkButton, patch } from "../widget/base/dom.js";
import { Draft, type DraftFile } from "./draft.js";
import type { AttachmentsHost, DraftFiles, MessageFiles } from "./host.js";
import { fileIcon } from "./icons.js";
import { pickButton, takePastedAndDropped } from "./picking.js";
import { Previews } from "./previews.js";
import { Transfers } from "./transfers.js";

/** styles.css, minified by the build. */
declare const STYLES: string;

const URL_KEPT_MS = 60_000;
const named = (label: string, name: string) => label.replace("{name}", () => name);

interface Row {
  element: HTMLElement;
  picture: HTMLElement;
  words: HTMLElement;
}

/** Draws the buttons that attach files, the files in the input, and those in messages. */
export class AttachmentsView implements DraftFiles {
  #host: AttachmentsHost;
  #transfers: Transfers;
  #previews: Previews;
  #draft: Draft;
  #tray = h("ul.tray", { part: "attachments", "aria-live": "polite" });
  #rows = new WeakMap<DraftFile, Row>();
  #shown = new WeakMap<HTMLElement, string>();
  #clip: HTMLElement;
  #camera: HTMLElement;
  #sheet = new CSSStyleSheet();

  constructor(host: AttachmentsHost) {
    const { element, input } = host.composer;
    this.#host = host;
    this.#transfers = new Transfers(host.client);
    this.#previews = new Previews(this.#transfers);
    this.#draft = new Draft(host, this.#transfers);
    this.#sheet.replaceSync(STYLES);
    const add = (files: File[]) => {
      this.#draft.add(files);
      if (!matchMedia("(pointer: coarse)").matches) input.focus();
    };
    const [clip, camera] = [pickButton("clip", add), pickButton("camera", add)];
    [this.#clip, this.#camera] = [clip[0], camera[0]];
    element.prepend(this.#tray, ...clip, ...camera);
    takePastedAndDropped(element.closest(".panel") as HTMLElement, () => this.#isOn, add);
    host.redraw();
  }

  get any(): boolean {
    return this.#host.mayAttach() && this.#draft.files.some((file) => !file.problem);
  }

  take(): string[] | undefined {
    return this.#host.mayAttach() ? this.#draft.take() : [];
  }

  restore(files: MessageFiles): void {
    this.#draft.restore(files);
  }

  draw(): void {
    const { text } = this.#host.settings();
    // htmx and Turbo give the widget a new shadow root with each page.
    const root = this.#tray.getRootNode();
    if (root instanceof ShadowRoot && !root.adoptedStyleSheets.includes(this.#sheet))
      root.adoptedStyleSheets = [...root.adoptedStyleSheets, this.#sheet];
    this.#clip.ariaLabel = this.#clip.title = text.attach;
    this.#camera.ariaLabel = this.#camera.title = text.camera;
    this.#clip.hidden = !this.#isOn;
    this.#camera.hidden = !this.#isOn || !!this.#host.composer.input.value;
    this.#tray.hidden = !this.#host.mayAttach();
    this.#host.composer.element.classList.toggle("waiting", this.#draft.sendsWhenReady);
    const rows = this.#draft.files.map((file) => this.#row(file));
    for (const old of [...this.#tray.children]) if (!rows.includes(old as HTMLElement)) old.remove();
    rows.forEach((row, index) => {
      if (this.#tray.children[index] === row) return;
      this.#tray.insertBefore(row, this.#tray.children[index] ?? null);
      this.#tray.scrollTop = this.#tray.scrollHeight;
    });
  }

  show(holder: HTMLElement, files: MessageFiles): void {
    const described = files.flatMap((file) =>
      typeof file === "string" ? (this.#draft.known(file) ?? []) : file,
    );
    const key = described.map(({ id, name }) => id + name).join();
    if (this.#shown.get(holder) === key) return;
    this.#shown.set(holder, key);
    holder.replaceChildren(...described.map((file) => this.#inMessage(file)));
  }

  get #isOn(): boolean {
    const { enabled, attachmentsAllowed } = this.#host.settings();
    return enabled && !!attachmentsAllowed && this.#host.mayAttach();
  }

  #row(file: DraftFile): HTMLElement {
    const { text } = this.#host.settings();
    const { uploaded, problem, progress } = file;
    const row = this.#rows.get(file) ?? this.#newRow(file);
    const state = problem ? "refused" : uploaded ? "uploaded" : "uploading";
    if (row.element.className !== state) {
      row.element.className = state;
      row.picture.replaceChildren(
        problem ? icon("alert") : uploaded ? this.#previews.of(uploaded) : fileIcon("file"),
      );
      if (problem) row.element.scrollIntoView({ block: "nearest" });
    }
    const remark = problem ?? uploaded?.note;
    patch(row.words, [
      h(".filename", {}, isolated(file.name)),
      remark && h("p", { dir: "auto" }, remark),
      file.again && linkButton(text.retry, () => this.#draft.retry(file)),
      uploaded && h("span.unseen", {}, text.attached),
      // Once it is all sent, the server reads it, and nobody knows for how long.
      state === "uploading" &&
        h("progress", {
          "aria-label": text.uploading,
          value: progress < 1 && Math.floor(progress * 50) / 50,
        }),
    ]);
    return row.element;
  }

  #newRow(file: DraftFile): Row {
    const [picture, words] = [h(".picture"), h(".words")];
    const remove = iconButton("close", named(this.#host.settings().text.removeFile, file.name), () => {
      this.#clip.focus();
      this.#draft.remove(file);
    });
    const row = { element: h("li", {}, picture, words, remove), picture, words };
    this.#rows.set(file, row);
    return row;
  }

  #inMessage(file: AttachedFile): HTMLElement {
    const label = named(this.#host.settings().text.download, file.name);
    const button: HTMLElement = h(
      "button.file",
      { part: "attachment", "aria-label": label, title: label, onclick: () => this.#save(file, button) },
      this.#previews.of(file),
      h("span.filename", {}, isolated(file.name)),
    );
    return button;
  }

  async #save({ id, name }: AttachedFile, button: HTMLElement): Promise<void> {
    button.nextElementSibling?.closest(".unsaved")?.remove();
    try {
      // With its own type, the address could be opened as a page of this site.
      const blob = new Blob([await this.#transfers.download(id)], { type: "application/octet-stream" });
      const href = URL.createObjectURL(blob);
      h("a", { href, download: name }).click();
      setTimeout(() => URL.revokeObjectURL(href), URL_KEPT_MS);
    } catch {
      button.after(h("p.unsaved", { role: "alert" }, this.#host.settings().text.error));
    }
  }
}
