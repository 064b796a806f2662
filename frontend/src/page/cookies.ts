import { type RequestOptions, request } from "../http.js";
import type { CookiesExchanged, OpenedSession, ServerFrame } from "../protocol.js";

const EXCHANGE_MS = 10_000;
const ENDPOINT = "sessions/current/cookies/";

interface Requester {
  open(): Promise<OpenedSession>;
  request<T>(path: string, options?: RequestOptions): Promise<T>;
}

/** Says whether cookies must be exchanged before this frame is acted on. */
export const needsCookies = (frame: ServerFrame): boolean =>
  frame.type === "action:done" || (frame.type === "action:update" && !!frame.exchangeCookies);

/** Shows the site's view tools the browser's cookies, and takes those that they set. */
export function exchangeCookies(session: Requester, base: URL): Promise<unknown> {
  const signal = AbortSignal.timeout(EXCHANGE_MS);
  const options = { keepalive: true, signal };

  // A browser shows a cookie only under its path.
  const exchangeAt = async (path: string) => {
    const url = new URL(base);
    url.pathname = path; // which cannot change the origin
    const { token } = await session.open();
    const answer = await request<Partial<CookiesExchanged> | undefined>(base, url, {
      ...options,
      token,
      body: { path },
      redirect: "error",
    }).catch(console.warn);
    if (!answer?.paths) await session.request(ENDPOINT, { ...options, body: { path, unreachable: true } });
  };

  return new Promise((resolve, reject) => {
    // What waits for this, such as a tool's result, must still be sent by a page that is leaving.
    globalThis.addEventListener?.("pagehide", resolve, { signal });
    session
      .request<CookiesExchanged>(ENDPOINT, { ...options, body: {} })
      .then(({ paths }) => Promise.all(paths.map(exchangeAt)))
      .then(resolve, reject);
  });
}
