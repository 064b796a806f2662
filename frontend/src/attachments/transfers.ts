import { formWith, type MasheevError, type RequestOptions } from "../http.js";
import type { PageClient } from "../page/client.js";
import type { UploadedFile } from "../protocol.js";

const TRIES_WHEN_BUSY = 4;
const STALL_MS = 75_000;

/** Stands in for `fetch`, which cannot report an upload's progress. It gives up only when that stalls. */
const sendWithProgress =
  (onProgress: (share: number) => void, cancelled: AbortSignal): RequestOptions["send"] =>
  (url, { headers, body }) =>
    new Promise((resolve, reject) => {
      const xhr = new XMLHttpRequest();
      let timer = 0;
      const watch = () => {
        clearTimeout(timer);
        timer = setTimeout(() => xhr.abort(), STALL_MS);
      };
      xhr.open("POST", url);
      for (const [name, value] of new Headers(headers)) xhr.setRequestHeader(name, value);
      xhr.upload.onprogress = ({ loaded, total }) => {
        watch();
        onProgress(loaded / total);
      };
      xhr.onloadend = () => {
        clearTimeout(timer);
        if (!xhr.status) return cancelled.aborted ? resolve(new Response(null, { status: 204 })) : reject();
        const challenge = /^www-authenticate: (.*)/im.exec(xhr.getAllResponseHeaders())?.[1] ?? "";
        resolve(
          new Response(xhr.response, { status: xhr.status, headers: { "WWW-Authenticate": challenge } }),
        );
      };
      cancelled.addEventListener("abort", () => xhr.abort());
      xhr.send(body as FormData);
      watch();
      if (cancelled.aborted) xhr.abort();
    });

/** Moves files one at a time in each direction, which is all that the server gives one visitor. */
export class Transfers {
  #client: PageClient;
  #queues = { up: Promise.resolve<unknown>(0), down: Promise.resolve<unknown>(0) };

  constructor(client: PageClient) {
    this.#client = client;
  }

  /** Resolves to nothing if it is cancelled. */
  upload(file: File, onProgress: (share: number) => void, cancelled: AbortSignal) {
    const send = sendWithProgress(onProgress, cancelled);
    const body = formWith(file);
    body.set("consented", `${!!this.#client.browserStore.read().consent}`);
    return this.#inTurn<UploadedFile | undefined>("up", async () =>
      cancelled.aborted ? undefined : this.#client.request("attachments/", { body, send }),
    );
  }

  download(id: string): Promise<Blob> {
    return this.#inTurn("down", () => this.#client.request(`attachments/${id}/`, { as: "blob" }));
  }

  /** If this fails, the file expires. */
  discard(id: string): void {
    this.#client.request(`attachments/${id}/`, { method: "DELETE" }).catch(() => {});
  }

  #inTurn<T>(direction: "up" | "down", attempt: () => Promise<T>): Promise<T> {
    const withRetries = (triesLeft: number): Promise<T> =>
      attempt().catch(async (error: MasheevError) => {
        if (error.code !== "busy" || !triesLeft) throw error;
        await new Promise((resolve) => setTimeout(resolve, (error.retryAfter ?? 1) * 1000));
        return withRetries(triesLeft - 1);
      });
    const done = this.#queues[direction].then(() => withRetries(TRIES_WHEN_BUSY));
    this.#queues[direction] = done.catch(() => {});
    return done;
  }
}
