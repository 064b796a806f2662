import { h } from "../widget/base/dom.js";
import { fileIcon } from "./icons.js";

const ACCEPTED = "image/*,.heic,.heif,application/pdf,text/plain,.txt,.md,.csv,.tsv,.json,.xml,.log";

type OnFiles = (files: File[]) => void;

/** Builds a button that opens the file chooser, or a phone's camera, and the input behind it. */
export function pickButton(name: "clip" | "camera", onFiles: OnFiles): [HTMLElement, HTMLElement] {
  const source =
    name === "camera" ? { accept: "image/*", capture: "environment" } : { accept: ACCEPTED, multiple: true };
  const input = h<HTMLInputElement>("input", { type: "file", hidden: true, ...source });
  input.onchange = () => {
    onFiles([...(input.files ?? [])]);
    input.value = ""; // so that the same file can be chosen again
  };
  return [h(`button.icon.${name}`, { part: "attach", onclick: () => input.click() }, fileIcon(name)), input];
}

/** Takes files that are pasted into the panel or dropped on it. The host page hears of neither. */
export function takePastedAndDropped(panel: HTMLElement, isOn: () => boolean, onFiles: OnFiles): void {
  const claims = (event: Event, data: DataTransfer | null) => {
    if (!isOn() || !data?.types.includes("Files")) return false;
    event.preventDefault();
    event.stopPropagation();
    return true;
  };
  panel.addEventListener("paste", (event) => {
    const data = event.clipboardData;
    // Office programs copy a picture of the text along with it.
    const isRichText = data?.types.includes("text/html") && data.getData("text/plain").trim();
    if (!isRichText && claims(event, data)) onFiles([...(data?.files ?? [])]);
  });
  for (const name of ["dragenter", "dragover"] as const)
    panel.addEventListener(name, (event) =>
      panel.classList.toggle("dropping", claims(event, event.dataTransfer)),
    );
  panel.addEventListener("dragleave", () => panel.classList.remove("dropping"));
  panel.addEventListener("drop", (event) => {
    panel.classList.remove("dropping");
    if (claims(event, event.dataTransfer)) onFiles([...(event.dataTransfer?.files ?? [])]);
  });
}
