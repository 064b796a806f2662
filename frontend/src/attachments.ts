// The entry of attachments.js, which the widget loads where an inbox takes files or a message has some.
import type { AttachmentsScript } from "./attachments/host.js";
import { AttachmentsView } from "./attachments/view.js";

// Not an export, since another site's page may have to load this as a classic script.
(customElements.get("masheev-widget") as AttachmentsScript).attachments = (host) => new AttachmentsView(host);
