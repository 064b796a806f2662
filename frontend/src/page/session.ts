import { isOwnOrigin, MasheevError, type RequestOptions, request } from "../http.js";
import type { CsrfToken, OpenedSession } from "../protocol.js";
import { exchangeCookies } from "./cookies.js";

export type AuthToken = string | null | undefined;

/** How a signed-in visitor's session ended, when the page did not end it. */
export type Ending = "expired" | "signedOut";

const CURRENT = "sessions/current/";

interface SessionOptions {
  base: URL;
  /** Gives the body of `POST sessions/`, and the site's own credential. */
  describe(): Promise<{ body: object; token: AuthToken }>;
  onOpened(session: OpenedSession, ending?: Ending): void;
  /** Called when no session can be opened until the visitor signs in. */
  onRefused(error: MasheevError, ending?: Ending): void;
}

/** Says whether the same request may simply be made again. */
export const isTransient = (error: unknown): boolean =>
  ["network", "session_ended"].includes((error as MasheevError).code);

/** Opens a session when one is first needed, and another when that one ends. */
export class Session {
  current?: OpenedSession;
  #opening?: Promise<OpenedSession>;
  /** The token of a signed-in session that the server has ended, until another replaces it. */
  #lapsed?: string;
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

  /** Makes the next request open a new session. */
  end(): void {
    if (this.current) this.current = this.#opening = undefined;
  }

  /** Takes note that the server has ended a session, unless that has already been replaced. */
  markEnded(token: string): void {
    if (token !== this.current?.token) return;
    if (this.current.signedIn) this.#lapsed = token;
    this.end();
  }

  /** Asks the server whether the session has ended. */
  hasEnded(): Promise<boolean> {
    return this.request(CURRENT).then(
      () => false,
      (error) => error.code === "session_ended",
    );
  }

  /** Calls `api/PATH`. A 401 is not retried, because the next session may be another visitor's. */
  async request<T>(path: string, options?: RequestOptions): Promise<T> {
    const { token } = await this.open();
    try {
      return await request<T>(this.#options.base, path, { ...options, token });
    } catch (error) {
      const { status, message } = error as MasheevError;
      if (status !== 401) throw error;
      this.markEnded(token);
      throw new MasheevError({ code: "session_ended", message }, status);
    }
  }

  /** Shows the site's view tools the browser's cookies, and takes those that they set. */
  exchangeCookies(): Promise<unknown> {
    return exchangeCookies(this, this.#options.base);
  }

  async #request(): Promise<OpenedSession> {
    const { base, describe, onOpened, onRefused } = this.#options;
    const ending = await this.#howItEnded();
    const options: RequestOptions = {};
    if (isOwnOrigin(base)) {
      const csrf = await request<CsrfToken>(base, "csrf/");
      options.headers = { [csrf.headerName]: csrf.token };
    }
    const session = await request<OpenedSession>(base, "sessions/", {
      ...options,
      ...(await describe()),
    }).catch((error) => {
      if (error.status === 401) {
        this.#lapsed = undefined;
        onRefused(error, ending);
      }
      throw error;
    });
    this.#lapsed = undefined;
    this.current = session;
    onOpened(session, ending);
    return session;
  }

  async #howItEnded(): Promise<Ending | undefined> {
    const token = this.#lapsed;
    if (!token) return;
    const code = await request(this.#options.base, CURRENT, { token }).catch((error) => error.code);
    return code === "signed_out" ? "signedOut" : "expired";
  }
}
