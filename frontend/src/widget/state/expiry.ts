import { baseUrl, request } from "../../http.js";
import type { PageClient } from "../../page/client.js";

/** Gives back what was typed, if the login expired before this page loaded and so no page saw it end. */
export function recoverFromExpiry(client: PageClient, url = "/masheev/"): void {
  // Now, since the client empties the store when it meets another visitor.
  const { sessionId, draft = "", letters = [], conversationId } = client.tabStore.read();
  const unsent = [...letters.flatMap(({ frame }) => (frame.type === "message" ? frame.content : [])), draft];
  const stop = client.on("visitor", ({ signedIn }) => {
    stop();
    if (signedIn || !sessionId || !unsent.join("")) return;
    request(baseUrl(url), `sessions/${sessionId}/not-signed-out/`).then(
      () => {
        client.tabStore.write({ resumeId: conversationId });
        client.emit("visitor", { signedIn, changed: false, ending: "expired", unsent });
      },
      () => {}, // After a sign-out it is for nobody's eyes.
    );
  });
}
