// The admin's script. Every page works without it; it adds live updates and a few conveniences.
import { keepText } from "./admin/kept-text.js";
import { LivePart } from "./admin/live.js";
import { reportPresence } from "./admin/presence.js";
import { followTranscript, loadWhenOpened } from "./admin/regions.js";
import { ignoreSecondClick, sendInPlace } from "./admin/sending.js";
import { askForOtherTenant, limitFiles, sendOnlyChangedTools, submitOnce } from "./admin/settings-forms.js";

const all = <T extends Element = HTMLElement>(selector: string) => [
  ...document.querySelectorAll<T>(selector),
];

followTranscript();
const parts = all("[data-live]").map((root) => new LivePart(root));
const refresh = async () => void (await Promise.all(parts.map((part) => part.refresh())));

all<HTMLTextAreaElement>("textarea[data-keep]").forEach(keepText);
for (const form of all<HTMLFormElement>("form[data-in-place]")) sendInPlace(form, refresh);
document.addEventListener("click", ignoreSecondClick);
all<HTMLFormElement>("form[data-presence]").forEach(reportPresence);
all<HTMLDetailsElement>("details[data-load]").forEach(loadWhenOpened);
all<HTMLFormElement>("form[data-once], #apikey_form").forEach(submitOnce);
all<HTMLInputElement>("input[name=other_tenant]").forEach(askForOtherTenant);
all<HTMLInputElement>("[data-most-files]").forEach(limitFiles);
all(".masheev-tools").forEach(sendOnlyChangedTools);
