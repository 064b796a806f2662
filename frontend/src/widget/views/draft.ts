import type { Visitor } from "../../page/events.js";
import type { Composer } from "./composer.js";

/** Puts text that was not sent before whatever has been typed since. */
export function returnToInput(composer: Composer, texts: string[]): void {
  composer.set([...texts, composer.input.value].filter(Boolean).join("\n"));
}

/** Leaves in the input what belongs to the visitor whom the server has just named. */
export function restoreDraft(
  composer: Composer,
  { changed, keepDraft, unsent = [] }: Visitor,
  stored = "",
): void {
  if (changed && !keepDraft) composer.input.value = "";
  else composer.input.value ||= stored;
  returnToInput(composer, unsent);
}

/** Gives what a message's buttons can do to the input. */
export const inputActions = (getComposer: () => Composer) => ({
  returnToInput(content: string): void {
    returnToInput(getComposer(), [content]);
    getComposer().input.focus();
  },
  swapInput(content: string): string {
    const composer = getComposer();
    const before = composer.input.value;
    composer.set(content);
    composer.input.focus();
    return before;
  },
});
