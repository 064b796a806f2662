import { baseUrl, isOwnOrigin, type MasheevError } from "../../http.js";
import type { WidgetOptions } from "./options.js";

/** Tells the site's developer why the inbox could not be loaded, and what to look at. */
export function whyNotStarted({ code, status, message }: MasheevError, { url = "/" }: WidgetOptions): string {
  let advice = "";
  // The app's own refusals already say what to do.
  if (code === "network" || code === "http") {
    if (status === 401 || status === 403) advice = "A proxy or a middleware refused it.";
    else if (status >= 500) advice = "See the server's log.";
    else if (status) advice = "Something other than the assistant answered. Run `manage.py check`.";
    else if (isOwnOrigin(baseUrl(url))) advice = "Is the site up, and does connect-src allow it?";
    else advice = `Is ${location.origin} among the inbox's allowed origins?`;
  }
  return `Masheev: the assistant could not start. ${message} ${advice}`.trim();
}
