import { createApi, type MasheevApi } from "./widget/api.js";
import { Mount, TAG } from "./widget/mount.js";

export type { WidgetOptions } from "./widget/base/options.js";
export type { WidgetEvents } from "./widget/widget.js";
export type { MasheevApi };

declare global {
  var Masheev: MasheevApi;
}

// htmx and Turbo run this script again with every page.
if (!customElements.get(TAG)) {
  const mount = new Mount();
  const early: unknown = globalThis.Masheev;
  globalThis.Masheev = createApi(mount);

  customElements.define(
    TAG,
    class extends HTMLElement {
      static observedAttributes = ["data-config"];

      connectedCallback() {
        mount.hostChanged(this);
      }

      disconnectedCallback() {
        mount.schedule();
      }

      attributeChangedCallback() {
        mount.schedule();
      }
    },
  );

  for (const callback of Array.isArray(early) ? early : []) {
    try {
      callback(globalThis.Masheev);
    } catch (error) {
      reportError(error);
    }
  }
}
