import { isOwnOrigin } from "../../http.js";

const { nonce, src } = (document.currentScript ?? {}) as Partial<HTMLScriptElement>;

/** Runs one of the widget's optional scripts, and returns the class on which it leaves what it offers. */
export async function loadScript<Offer>(address: string, site: string): Promise<Offer> {
  const url = new URL(address, src || `${site}/static/masheev/`);
  // An import inherits this script's nonce and needs no Trusted Types policy, but across origins it needs CORS.
  await (isOwnOrigin(url)
    ? import(url.href)
    : new Promise((onload, fail) => {
        const onerror = () => fail(new Error(`${url} could not be loaded.`));
        const script = document.createElement("script");
        document.head.append(Object.assign(script, { nonce, onload, onerror, src: url }));
      }));
  return customElements.get("masheev-widget") as Offer;
}
