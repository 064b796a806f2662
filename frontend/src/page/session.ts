import { isOwnOrigin, MasheevError, type RequestOptions, request } from "../http.js";
import type { CsrfToken, OpenedSession } from "../protocol.js";
import { exchangeCookies } from "./cookies.js";

export type AuthToken = string | null | undefined;

interface SessionOptions {
  base: URL;
  /** Gives the body of `POST sessions/`, and the site's own credential. */
  describe(): Promise<{ body: object; token: AuthToken }>;
  onOpened(session: OpenedSession): void;
}

/** Says whether the same request may simply be made again. */
export const isTransient = (error: unknown): boolean =>
  ["network", "session_ended"].includes((error as MasheevError).code);

/** Opens a session when one is first needed, and another when that one ends. */
export class Session {
  current?: OpenedSession;
  #opening?: Promise<OpenedSession>;
  #options: SessionOptions;

  constructor(options: SessionOptions) {
    this.#options = options;
  }

  open(): Promise<OpenedSession> {
    // One at a time, so that each is given the previous one's token.
    this.#opening ??= this.#request().catch((error) => {
      this.#opening = undefined;
      throw error;
    });
    return this.#opening;
  }

  /** Says whether a session is open or being opened. */
  get isRequested(): boolean {
    return !!(this.current ?? this.#opening);
  }

  /** Makes the next request open a new session, unless `token` has already been replaced. */
  end(token = this.current?.token): void {
    if (token && token === this.current?.token) this.current = this.#opening = undefined;
  }

  /** Calls `api/PATH`. A 401 is not retried, because the next session may be another visitor's. */
  async request<T>(path: string, options?: RequestOptions): Promise<T> {
    const { token } = await this.open();
    try {
      return await request<T>(this.#options.base, path, { ...options, token });
    } catch (error) {
      const { status, message } = error as MasheevError;
      if (status !== 401) throw error;
      this.end(token);
      throw new MasheevError({ code: "session_ended", message }, status);
    }
  }

  /** Shows the site's view tools the browser's cookies, and takes those that they set. */
  exchangeCookies(): Promise<unknown> {
    return exchangeCookies(this, this.#options.base);
  }

  async #request(): Promise<OpenedSession> {
    const { base } = this.#options;
    const options: RequestOptions = {};
    if (isOwnOrigin(base)) {
      const csrf = await request<CsrfToken>(base, "csrf/");
      options.headers = { [csrf.headerName]: csrf.token };
    }
    const session = await request<OpenedSession>(base, "sessions/", {
      ...options,
      ...(await this.#options.describe()),
    });
    this.current = session;
    this.#options.onOpened(session);
    return session;
  }
}
