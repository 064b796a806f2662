import type { MasheevError } from "../http.js";
import type { Delta, Events, ServerFrame } from "../protocol.js";
import { Backoff } from "./backoff.js";
import { needsCookies } from "./cookies.js";
import type { Session } from "./session.js";

const CONNECT_MS = 4000;
const QUIET_MS = 25_000;
const PONG_MS = 8000;
const SOCKET_RETRY_MS = 30_000;

interface FeedOptions {
  base: URL;
  session: Session;
  /** Called for each frame. `token` is of the session that got it. */
  onFrame(frame: ServerFrame, token: string): void;
  onConnectionChange(online: boolean, error?: MasheevError): void;
  /** Called when what was sent on the socket may not have arrived. */
  onSocketClosed(): void;
  /** Called when the server has no such conversation. */
  onUnknownConversation(): void;
}

/** Follows one conversation: by socket if there is one, else by polling. Each event arrives once, in order. */
export class EventFeed {
  #options: FeedOptions;
  #conversationId: string;
  #after = 0;
  #draft?: Delta;
  #held: [frame: ServerFrame, token: string][] = [];
  #running = false;
  #hadSocket = false;
  #closed = false;
  #attempt = new AbortController();
  #backoff = new Backoff();
  #send?: (frame: object, token: string) => boolean;

  constructor(conversationId: string, options: FeedOptions) {
    this.#options = options;
    this.#conversationId = conversationId;
    void this.#follow();
  }

  /** Writes a frame to the socket. Returns false unless one of that session is open. */
  send(frame: object, token: string): boolean {
    return this.#send?.(frame, token) ?? false;
  }

  /** Ends any wait before the next poll or connection. */
  checkNow(): void {
    this.#backoff.reset();
  }

  reconnect(): void {
    this.#attempt.abort();
    this.checkNow();
  }

  close(): void {
    this.#closed = true;
    this.reconnect();
  }

  async #follow(): Promise<void> {
    while (!this.#closed) {
      this.#attempt = new AbortController();
      const { signal } = this.#attempt;
      try {
        const { token } = await this.#options.session.open();
        // A socket that is refused says little, so polling also finds out why.
        if (signal.aborted || !(await this.#readSocket(token, signal))) await this.#poll(signal);
      } catch (caught) {
        const error = caught as MasheevError;
        if (signal.aborted) continue;
        if (error.code === "unknown_conversation") return this.#options.onUnknownConversation();
        if (error.code !== "session_ended") this.#options.onConnectionChange(false, error);
      }
      if (!signal.aborted) await this.#backoff.wait();
    }
  }

  /** Reads from a socket until it closes, and resolves with whether it ever worked. */
  #readSocket(token: string, signal: AbortSignal): Promise<boolean> {
    return new Promise<boolean>((resolve) => {
      const socket = new WebSocket(new URL("socket/", this.#options.base).href.replace("http", "ws"));
      const write = (frame: object) => socket.send(JSON.stringify(frame));
      let worked = false;
      const end = () => {
        clearTimeout(timer);
        signal.onabort = socket.onclose = socket.onmessage = null;
        socket.close();
        this.#send = undefined;
        resolve(worked);
        if (worked) this.#options.onSocketClosed();
      };
      let timer = setTimeout(end, CONNECT_MS);
      // A connection can die without closing, as when a phone changes network.
      const pingIn = (ms: number) => {
        clearTimeout(timer);
        timer = setTimeout(() => {
          write({ type: "ping" });
          timer = setTimeout(end, PONG_MS);
        }, ms);
      };
      signal.onabort = end;
      socket.onclose = ({ code }) => {
        if (code === 4401) this.#options.session.markEnded(token);
        worked ||= code === 4401;
        end();
      };
      socket.onopen = () =>
        write({ type: "hello", token, conversationId: this.#conversationId, after: this.#after });
      socket.onmessage = ({ data }) => {
        const frame: ServerFrame = JSON.parse(data);
        pingIn(QUIET_MS);
        if (frame.type === "ready") {
          worked = this.#hadSocket = true;
          this.checkNow();
          this.#send = (outgoing, sender) => {
            if (sender !== token || socket.readyState !== WebSocket.OPEN) return false;
            write(outgoing);
            pingIn(CONNECT_MS);
            return true;
          };
        }
        if (worked) this.#receive(frame, token);
      };
    }).catch(() => false); // There is no WebSocket, or the page may not open one.
  }

  async #poll(signal: AbortSignal): Promise<void> {
    const { session } = this.#options;
    const retrySocketAt = this.#hadSocket ? Date.now() + SOCKET_RETRY_MS : Infinity;
    for (let first = true; !signal.aborted && Date.now() < retrySocketAt; first = false) {
      // Under WSGI a waiting request holds a worker, so it waits only while an answer is being written.
      const wait = this.#running && !first ? 5 : 0;
      const draft = this.#draft ? `&draftId=${this.#draft.messageId}&draftEnd=${this.#draft.end}` : "";
      const { token } = await session.open();
      const askedAt = Date.now();
      const { events, seq } = await session.request<Events>(
        `conversations/${this.#conversationId}/events/?deltas=true&after=${this.#after}&wait=${wait}${draft}`,
        { signal },
      );
      const before = [this.#after, this.#draft];
      for (const frame of first ? [{ type: "ready", seq } as const, ...events] : events) {
        if (!signal.aborted) this.#receive(frame, token);
      }
      // A busy server answers at once instead of waiting.
      const waited = wait && !events.length && Date.now() - askedAt >= wait * 1000;
      if (this.#after !== before[0] || this.#draft !== before[1]) this.checkNow();
      else if (!signal.aborted && !waited) {
        await this.#backoff.wait(wait ? 1000 : globalThis.document?.hidden ? 30_000 : 4000);
      }
    }
  }

  #receive(frame: ServerFrame, token: string): void {
    if (frame.type === "ready") this.#options.onConnectionChange(true);
    else if (frame.type === "delta") this.#draft = frame;
    else if ("seq" in frame && frame.seq) {
      // An open call is handed over again after a reconnect, under its old number.
      if (frame.seq <= this.#after && frame.type !== "action:invoke") return;
      this.#after = Math.max(this.#after, frame.seq);
      if (frame.type === "turn:running") this.#running = true;
      if (frame.type === "turn") this.#running = frame.status === "running";
    }
    if (this.#held.push([frame, token]) === 1) void this.#passOn();
  }

  /** Passes on the held frames in order. The cookies that a call set are in the browser before its end is. */
  async #passOn(): Promise<void> {
    const { session, onFrame } = this.#options;
    // One exchange serves every frame that had arrived when it began.
    for (let served = 0; this.#held[0]; served--) {
      const [frame, token] = this.#held[0];
      if (needsCookies(frame) && served <= 0 && session.current?.exchangeCookies) {
        await undefined; // for the rest of a poll's frames
        served = this.#held.length;
        await session.exchangeCookies().catch(console.warn);
      }
      try {
        if (!this.#closed) onFrame(frame, token);
      } catch (error) {
        console.error(error);
      }
      this.#held.shift();
    }
  }
}
