// The assistant takes the visitor to be on the page of their last message, or the one it last opened or read.
import type { BrowserValues, Store } from "../../page/storage.js";

/** An address may hold a secret, so it is not stored. Only a router's fragment makes another page. */
function checksum(): number {
  const address = location.href.replace(/#(?![/!]).*/, "");
  return [...address].reduce((sum, character) => (sum * 31 + character.charCodeAt(0)) | 0, 0);
}

export const notePage = (store: Store<BrowserValues>): void => store.write({ knownPage: checksum() });

export const isKnownPage = (store: Store<BrowserValues>): boolean => store.read().knownPage === checksum();
