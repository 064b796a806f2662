// The bundle that the widget fetches when a page tool is first called, or the page has WebMCP tools.
import { fillForm } from "./page-tools/fill-form.js";
import { openPage } from "./page-tools/open-page.js";
import { readPage } from "./page-tools/read-page.js";
import { webmcpTools } from "./page-tools/webmcp.js";
import type { PageToolsBundle } from "./widget/base/page-tools.js";

const pageTools: PageToolsBundle = {
  open_page: openPage,
  read_page: readPage,
  fill_form: fillForm,
  webmcpTools,
};

// A classic script has no exports, and a module from another origin would need CORS on the static files.
Object.assign(customElements.get("masheev-widget") ?? {}, { pageTools });
