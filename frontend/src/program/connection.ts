import { baseUrl, MasheevError, request } from "../http.js";
import type { OpenedSession } from "../protocol.js";

/** Keeps a turn's requests in one session: only the one that was handed a call may answer it. */
export interface SessionHolder {
  session?: OpenedSession;
}

export type Method = "GET" | "POST" | "DELETE";

// A turn stays with the session that began it, so a new one must have time to finish.
const RENEW_BEFORE_MS = 7_200_000;
const LONGEST_PAUSE_SECONDS = 60;
const TEMPORARY_STATUSES = [0, 429, 502, 503, 504];

export const fail = (code: string, message: string): never => {
  throw new MasheevError({ code, message });
};

export const pause = (seconds: number): Promise<void> =>
  new Promise((resolve) => setTimeout(resolve, seconds * 1000));

function checkedUrl(url: string): URL {
  try {
    const base = baseUrl(url.trim());
    if (url.trim() && /^https?:$/.test(base.protocol)) return base;
  } catch {
    // It is missing, or is no URL.
  }
  return fail("invalid_url", `url must look like https://example.com/masheev/, not "${url}".`);
}

/** Makes requests in an API key's session, which it opens, and reopens, as need be. */
export class Connection {
  #base: URL;
  #key: string;
  #retries: number;
  #session?: OpenedSession;

  constructor(url: string, key: string | undefined, retries: number) {
    this.#base = checkedUrl(url);
    this.#key = key?.trim() ?? "";
    this.#retries = retries;
    if (!/^[ -~]+$/.test(this.#key))
      fail("bad_credentials", "token must be a key from `manage.py masheev_key`.");
  }

  /** Gives a session with time left for a whole turn. */
  async session(insteadOf?: OpenedSession): Promise<OpenedSession> {
    const session = this.#session;
    if (session && session !== insteadOf && Date.parse(session.expiresAt) > Date.now() + RENEW_BEFORE_MS) {
      return session;
    }
    this.#session = await this.#sendWithRetries<OpenedSession>("POST", "sessions/", this.#key, {});
    return this.#session;
  }

  /** Calls `api/PATH` in the holder's session, and gives it a new one if that has ended. */
  async request<T>(method: Method, path: string, body?: object, holder: SessionHolder = {}): Promise<T> {
    holder.session ??= await this.session();
    try {
      return await this.#sendWithRetries(method, path, holder.session.token, body);
    } catch (error) {
      if ((error as MasheevError).code !== "session_ended") throw error;
      holder.session = await this.session(holder.session);
      return this.#sendWithRetries(method, path, holder.session.token, body);
    }
  }

  /** Repeats a request after a temporary failure. The server recognises what it has had before. */
  async #sendWithRetries<T>(method: Method, path: string, token: string, body?: object): Promise<T> {
    for (let failures = 0; ; failures++) {
      try {
        const as = method === "GET" && path.startsWith("attachments/") ? "blob" : undefined;
        return await request<T>(this.#base, path, { method, token, body, as });
      } catch (error) {
        const { code, message, status, retryAfter } = error as MasheevError;
        const seconds = retryAfter || Math.min(0.5 * 2 ** failures, 15) * (0.75 + Math.random() / 4);
        const isTemporary = TEMPORARY_STATUSES.includes(status) && seconds <= LONGEST_PAUSE_SECONDS;
        if (!isTemporary || failures >= this.#retries) {
          if (!status || !["network", "http"].includes(code)) throw error;
          // A page takes a proxy's 502 for being offline. A program is told that something else answered.
          const advice = "Is the site up, and is url where it includes masheev_django.urls?";
          throw new MasheevError({ code: "http", message: `${message} ${advice}` }, status);
        }
        await pause(seconds);
      }
    }
  }
}
