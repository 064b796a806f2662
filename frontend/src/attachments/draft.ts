import type { MasheevError } from "../http.js";
import type { Visitor } from "../page/events.js";
import type { UploadedFile } from "../protocol.js";
import { describeProblem } from "../widget/base/format.js";
import type { AttachmentsHost } from "./host.js";
import type { Transfers } from "./transfers.js";

/** A file in the input. It is uploading until it has `uploaded` or a `problem`. */
export interface DraftFile {
  name: string;
  progress: number;
  uploaded?: UploadedFile;
  problem?: string;
  /** Set if another try could work. */
  again?: File;
  cancel: AbortController;
}

const MOST_IN_MESSAGES = 20;
const isUploading = (file: DraftFile) => !file.uploaded && !file.problem;
const asDraftFile = (uploaded: UploadedFile): DraftFile => ({
  name: uploaded.name,
  progress: 1,
  uploaded,
  cancel: new AbortController(),
});

/** Holds the files that the next message will take. Those that are uploaded outlive the page. */
export class Draft {
  files: DraftFile[] = [];
  /** The visitor has pressed Send, and an upload is still going on. */
  sendsWhenReady = false;
  /** Those of messages that the server has not stored yet. */
  #inMessages: UploadedFile[] = [];
  #host: AttachmentsHost;
  #transfers: Transfers;

  constructor(host: AttachmentsHost, transfers: Transfers) {
    const { client } = host;
    this.#host = host;
    this.#transfers = transfers;
    const stored = () => client.tabStore.read().files ?? { draft: [], inMessages: [] };
    this.#inMessages = stored().inMessages;
    // The store is emptied if the server names another visitor, so it is read again after that.
    if (stored().draft.length) {
      client.connect().then(
        () => {
          this.files.unshift(...stored().draft.map(asDraftFile));
          host.redraw();
        },
        () => {},
      );
    }
    client.on("visitor", (visitor) => this.#meetVisitor(visitor));
    client.on("frame", ({ frame }) => {
      const sent = frame.type === "message" && frame.message.attachments?.map(({ id }) => id);
      if (!sent || !this.#inMessages.some(({ id }) => sent.includes(id))) return;
      this.#inMessages = this.#inMessages.filter(({ id }) => !sent.includes(id));
      this.#changed();
    });
    client.on("reset", () => (this.sendsWhenReady = false));
  }

  /** Describes a file of a message that has not been stored. */
  known(id: string): UploadedFile | undefined {
    return this.#inMessages.find((file) => file.id === id);
  }

  add(files: File[]): void {
    const { text, limits } = this.#host.settings();
    const { ATTACHMENT_BYTES: bytes, ATTACHMENTS_PER_MESSAGE: count } = limits;
    this.files = this.files.filter((file) => !file.problem || file.again);
    for (const source of files) {
      const file: DraftFile = { name: source.name, progress: 0, cancel: new AbortController() };
      const isFull = !!count && this.files.filter((other) => !other.problem).length >= count;
      this.files.push(file);
      if (isFull) {
        file.problem = text.tooManyFiles.replace("{limit}", `${count}`);
        break;
      }
      if (bytes && source.size > bytes)
        file.problem = text.fileOverLimit.replace("{limit}", `${+(bytes / 2 ** 20).toPrecision(4)}`);
      else void this.#upload(file, source);
    }
    this.#host.redraw();
  }

  retry(file: DraftFile): void {
    const source = file.again;
    this.remove(file);
    if (source) this.add([source]);
  }

  remove(file: DraftFile): void {
    file.cancel.abort();
    if (file.uploaded) this.#transfers.discard(file.uploaded.id);
    this.files = this.files.filter((other) => other !== file);
    this.sendsWhenReady = false;
    this.#changed();
  }

  take(): string[] | undefined {
    this.sendsWhenReady = this.files.some(isUploading);
    this.#host.redraw();
    if (this.sendsWhenReady) return;
    const taken = this.#uploaded;
    if (!this.files.length) return [];
    this.files = [];
    this.#inMessages = [...this.#inMessages, ...taken].slice(-MOST_IN_MESSAGES);
    this.#changed();
    return taken.map(({ id }) => id);
  }

  restore(ids: unknown[]): void {
    const returned = this.#inMessages.filter(({ id }) => ids.includes(id));
    this.#inMessages = this.#inMessages.filter((file) => !returned.includes(file));
    this.files.unshift(...returned.map(asDraftFile));
    this.#changed();
  }

  get #uploaded(): UploadedFile[] {
    return this.files.flatMap((file) => file.uploaded ?? []);
  }

  async #upload(file: DraftFile, source: File): Promise<void> {
    const host = this.#host;
    const onProgress = (share: number) => {
      file.progress = share;
      host.redraw();
    };
    try {
      await host.client.connect();
      // Stored consent may have been that of the browser's last user.
      if (!host.mayAttach()) return this.remove(file);
      file.uploaded = await this.#transfers.upload(source, onProgress, file.cancel.signal);
    } catch (caught) {
      const error = caught as MasheevError;
      const settings = host.settings();
      // The operator has asked for consent since this page was loaded.
      if (error.code === "consent_required") settings.requireConsent = true;
      const byProxy = error.code === "http" && error.status === 413;
      file.problem = byProxy ? settings.text.fileTooLarge : describeProblem(error, settings);
      if (![400, 413].includes(error.status)) file.again = source;
      // What was typed may make no sense without the file.
      this.sendsWhenReady = false;
    }
    this.#changed();
    if (this.sendsWhenReady && !this.files.some(isUploading)) {
      this.sendsWhenReady = false;
      if (host.mayAttach()) host.composer.submit();
    }
  }

  #meetVisitor({ changed, keepDraft, unsent }: Visitor): void {
    if (changed) this.sendsWhenReady = false;
    if (changed && !keepDraft) {
      for (const file of this.files) if (file.progress) file.cancel.abort();
      // One that has not begun was chosen by whoever is here now.
      this.files = this.files.filter((file) => isUploading(file) && !file.progress);
      this.#inMessages = [];
      this.#changed();
    } else if (unsent?.length) this.restore(this.#inMessages.map(({ id }) => id));
  }

  #changed(): void {
    this.#host.client.tabStore.write({ files: { draft: this.#uploaded, inMessages: this.#inMessages } });
    this.#host.redraw();
  }
}
