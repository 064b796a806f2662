import { baseUrl, type MasheevError, request } from "../http.js";
import type { OpenedSession } from "../protocol.js";

/** Pins a turn to its session: only the one that was handed a call may answer it. */
export interface Pinned {
  session?: OpenedSession;
}

const RENEW_BEFORE_MS = 7_200_000;
const RETRIES = 4;

/** Requests in an API key's session, which is opened, and reopened, as need be. */
export class Connection {
  #base: URL;
  #key: string;
  #session?: OpenedSession;

  constructor(url: string, key: string) {
    this.#base = baseUrl(url);
    this.#key = key;
  }

  /** A session with time left for a whole turn. */
  async session(insteadOf?: OpenedSession): Promise<OpenedSession> {
    const session = this.#session;
    if (session && session !== insteadOf && Date.parse(session.expiresAt) > Date.now() + RENEW_BEFORE_MS) {
      return session;
    }
    this.#session = await this.#persist<OpenedSession>("sessions/", this.#key, {});
    return this.#session;
  }

  async request<T>(pinned: Pinned, path: string, body?: object): Promise<T> {
    pinned.session ??= await this.session();
    try {
      return await this.#persist(path, pinned.session.token, body);
    } catch (error) {
      if ((error as MasheevError).code !== "session_ended") throw error;
      pinned.session = await this.session(pinned.session);
      return this.#persist(path, pinned.session.token, body);
    }
  }

  /** Repeating is safe, because the server knows a message, result or decision that it has had. */
  async #persist<T>(path: string, token: string, body?: object): Promise<T> {
    for (let failures = 0; ; failures++) {
      try {
        return await request<T>(this.#base, path, { token, body });
      } catch (error) {
        const { status, retryAfter = 2 ** failures / 2 } = error as MasheevError;
        if (![0, 429, 502, 503, 504].includes(status) || failures >= RETRIES || retryAfter > 60) throw error;
        await new Promise((resolve) => setTimeout(resolve, retryAfter * 1000));
      }
    }
  }
}
