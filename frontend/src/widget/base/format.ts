import type { Problem } from "../../protocol.js";
import type { Settings, Strings } from "./options.js";

/** Turns a name into a label: `search_products` and `orderId` become "Search products" and "Order id". */
export const humanize = (name: string): string =>
  name
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .replace(/_+/g, " ")
    .toLowerCase()
    .replace(/^./, (first) => first.toUpperCase());

/** Writes an argument's value for a visitor to read. */
export function describeValue(value: unknown, text: Strings): string {
  if (typeof value === "boolean") return value ? text.yes : text.no;
  return typeof value === "string" ? value : (JSON.stringify(value) ?? "");
}

/** Writes seconds from now as "in 30 seconds", or a negative number as "2 hours ago". */
export function relativeTime(seconds: number, locale?: string): string {
  const units = [
    ["day", 86_400],
    ["hour", 3600],
    ["minute", 60],
  ] as const;
  const [unit, size] = units.find(([, length]) => Math.abs(seconds) >= length) ?? ["second", 1];
  return new Intl.RelativeTimeFormat(locale, { numeric: "auto" }).format(Math.ceil(seconds / size), unit);
}

/** Words an error for the visitor. The server's messages are written for them; the client's own are not. */
export function describeProblem({ code, message, retryAfter }: Problem, { text, locale }: Settings): string {
  if (!code || ["network", "http"].includes(code)) return text.error;
  return retryAfter
    ? `${message} ${text.retryAfter.replace("{when}", relativeTime(retryAfter, locale))}`
    : message;
}

/** Drops the marks that a screen reader would spell out. */
export const withoutMarkdown = (markdown: string): string =>
  markdown.replace(/\]\([^()\s]*\)|[*`#|[]+|-{3,}/g, " ").replace(/\s+/g, " ");
