import type { Problem } from "./protocol.js";

/** Reports a refusal, or, with the code `network`, a request that got no answer from the app. */
export class MasheevError extends Error implements Problem {
  override name = "MasheevError";
  readonly code: string;
  /** The HTTP status, or 0 if there was none. */
  readonly status: number;
  readonly retryAfter?: number;

  constructor({ code, message, retryAfter }: Problem, status = 0) {
    super(message);
    this.code = code;
    this.status = status;
    this.retryAfter = retryAfter;
  }
}

export interface RequestOptions extends Omit<RequestInit, "body" | "headers"> {
  body?: unknown;
  token?: string | null;
  headers?: Record<string, string>;
  /** How a successful answer is read. The default is `json`. */
  as?: "json" | "blob";
  /** Stands in for `fetch`. */
  send?(url: URL, init: RequestInit): Promise<Response>;
}

const TIMEOUT_MS = 60_000;

/** Resolves the address that the app's URLs are under, and gives it a closing slash. */
export const baseUrl = (url: string): URL => new URL(url.replace(/\/?$/, "/"), globalThis.location?.href);

export const isOwnOrigin = (url: URL): boolean => url.origin === globalThis.location?.origin;

/** Builds the body of `POST attachments/`. */
export function formWith(file: Blob): FormData {
  const form = new FormData();
  form.set("file", file);
  return form;
}

/** Calls `api/PATH`, or a URL. A request with a body is a POST. Cookies go only to the page's own origin. */
export async function request<T>(base: URL, path: string | URL, options: RequestOptions = {}): Promise<T> {
  const { body, token, signal, as, send = fetch } = options;
  const url = path instanceof URL ? path : new URL(`api/${path}`, base);
  const form = body instanceof FormData && body;
  const json = form ? undefined : JSON.stringify(body);
  const headers = { ...options.headers };
  if (json) headers["Content-Type"] = "application/json";
  // A sign-in proxy may need Authorization for itself, so only the site's own kind of token goes there.
  if (isOwnOrigin(url) && (!token || /^msh[sk]_/.test(token))) headers["X-Masheev-Token"] = token || "none";
  else if (token) headers.Authorization = `Bearer ${token}`;

  const attempt = new AbortController();
  const abort = () => attempt.abort();
  const timer = setTimeout(abort, form || as ? 10 * TIMEOUT_MS : TIMEOUT_MS);
  signal?.addEventListener("abort", abort);
  let status = 0;
  let detour = "";
  let answer: Partial<Problem> | undefined;
  try {
    const response = await send(url, {
      method: form || json ? "POST" : "GET",
      ...options,
      headers,
      body: form || json,
      signal: attempt.signal,
    });
    // The app answers X-Masheev-Token with 403 in place of 401, but keeps the challenge.
    status = response.headers.get("WWW-Authenticate") === "Bearer" ? 401 : response.status;
    if (response.redirected) detour = ` It led to ${response.url.split("?")[0]}.`;
    if (status !== 204) answer = await response[(response.ok && as) || "json"]();
    if (response.ok) return answer as T;
  } catch {
    // No answer, or one from something other than the app, such as a proxy's error page.
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", abort);
  }
  const problem = {
    code: status >= 400 && status < 500 ? "http" : "network",
    message: `${url.origin}${url.pathname} gave ${status ? `an unexpected ${status}` : "no"} answer.${detour}`,
  };
  throw new MasheevError(answer?.code ? (answer as Problem) : problem, status);
}
