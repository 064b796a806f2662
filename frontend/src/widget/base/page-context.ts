import type { Page } from "../../protocol.js";
import type { Settings } from "./options.js";

export const PRIVATE = "[data-masheev-private]";

/** Says whether a path's segment may be a secret, such as a password reset's, or an email address. */
export const isTokenLike = (segment: string): boolean =>
  /[:@=]|\d{12}/.test(segment) ||
  (/[A-Z].*[A-Z].*[A-Z]/.test(segment) && /^(?=.*[a-z])[\w-]{12,}$/.test(segment)) ||
  (segment.match(/[a-z\d]{8,}/gi) ?? []).some((run) => run.length > 30 || (/\d/.test(run) && /\D/.test(run)));

export function decoded(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

/** Describes this page for the assistant, if the inbox wants that. The query and fragment stay here. */
export function describePage({ pageContext, context }: Settings): Page | undefined {
  if (!pageContext) return;
  const path = location.pathname.replace(/[^/]+/g, (segment) =>
    isTokenLike(decoded(segment)) ? "*" : segment,
  );
  const title = document.querySelector("title")?.closest(PRIVATE) ? "" : document.title;
  return { url: location.origin + path, title, context };
}
