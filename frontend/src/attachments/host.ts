// What the widget and attachments.js know of each other. Only types, so that neither bundles the other.
import type { PageClient } from "../page/client.js";
import type { AttachedFile } from "../protocol.js";
import type { Settings } from "../widget/base/options.js";

export interface AttachmentsHost {
  client: PageClient;
  composer: { element: HTMLElement; input: HTMLTextAreaElement; submit(): void };
  settings(): Settings;
  /** False before consent, and while a message is being edited. */
  mayAttach(): boolean;
  redraw(): void;
}

/** A stored message describes its files, and an unsent one has only their ids. */
export type MessageFiles = (AttachedFile | string)[];

export interface DraftFiles {
  /** Says whether there is anything to send. */
  readonly any: boolean;
  /** Returns the ids for a message. While an upload goes on it returns nothing, and submits when that is done. */
  take(): string[] | undefined;
  /** Puts a refused message's files back. */
  restore(files: MessageFiles): void;
  draw(): void;
  /** Fills a message's row. */
  show(holder: HTMLElement, files: MessageFiles): void;
}

export interface AttachmentsScript {
  attachments?(host: AttachmentsHost): DraftFiles;
}
