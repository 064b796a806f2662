import type { Problem, UploadedFile } from "../protocol.js";
import type { Command } from "./outbox.js";

// The names in these two are a stored format. Browsers hold values that earlier versions wrote.

/** What is kept in `localStorage`. */
export interface BrowserValues {
  /** An anonymous visitor's session token. */
  token: string;
  /** The conversation that a new tab shows. */
  conversationId: string;
  consent: boolean;
  /** The `seq` up to which each of the latest conversations has been read. */
  reads: Record<string, number>;
  /** The same for one conversation, as version 0.1.0 wrote it. */
  read: [string, number];
  /** The conversations in which the visitor waits for staff. */
  awaited: string[];
  /** A checksum of the address of the page that the assistant takes the visitor to be on. */
  knownPage: number;
}

/** What is kept in `sessionStorage`. */
export interface TabValues {
  /** This tab's conversation. Empty if its next message starts one. */
  conversationId: string;
  /** The conversation that was open when the login expired. */
  resumeId: string;
  /** Undelivered entries. `thread` is an entry's `conversation`. One with an `error` was refused. */
  letters: { frame: Command; thread: { id?: string }; token?: string; error?: Problem }[];
  draft: string;
  /** The latest session, if it ends with a login. It is no credential. */
  sessionId: string;
  /** Uploads that are in the input, and in messages that the server has not stored. */
  files: { draft: UploadedFile[]; inMessages: UploadedFile[] };
  /** The mode of the widget whose panel is open. */
  open: string;
}

interface StoredVisitor {
  visitorId?: string;
  signedIn?: boolean;
}

/** Keeps one JSON object in web storage, or in memory where that is missing, forbidden or full. */
export class Store<Values extends object> {
  #memory: Partial<Values> & StoredVisitor = {};
  #usable = "document" in globalThis;
  #area: "localStorage" | "sessionStorage";
  #key: string;

  constructor(area: "localStorage" | "sessionStorage", key: string) {
    this.#area = area;
    this.#key = key;
  }

  read(): Partial<Values> & StoredVisitor {
    try {
      if (this.#usable) this.#memory = { ...JSON.parse(globalThis[this.#area].getItem(this.#key) ?? "{}") };
    } catch {
      // Memory has the latest.
    }
    return this.#memory;
  }

  write(changes: Partial<Values> | StoredVisitor, kept = this.read()): void {
    this.#memory = { ...kept, ...changes };
    try {
      if (this.#usable) globalThis[this.#area].setItem(this.#key, JSON.stringify(this.#memory));
    } catch {
      this.#usable = false;
    }
  }

  /** Marks the store as this visitor's, and empties it if it was another's. */
  assignTo({ visitorId, signedIn }: StoredVisitor): void {
    const stored = this.read();
    this.write({ visitorId, signedIn }, sameVisitor(stored, { visitorId, signedIn }) ? stored : {});
  }
}

/** Says whether two sessions are one person's. An anonymous visitor who signs in still is. */
export const sameVisitor = (before: StoredVisitor | undefined, now: StoredVisitor): boolean =>
  !before?.visitorId || before.visitorId === now.visitorId || (!before.signedIn && !!now.signedIn);
