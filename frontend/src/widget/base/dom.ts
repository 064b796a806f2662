export type Child = Node | string | false | null | undefined;
type Attributes = Record<
  string,
  string | number | boolean | null | undefined | ((event: MouseEvent) => unknown)
>;

const present = (children: Child[]) => children.filter((child): child is Node | string => !!child);

/** Builds an element from `"tag.class.class"`. Strings become text nodes, never markup. */
export function h<Element extends HTMLElement = HTMLElement>(
  selector: string,
  attributes: Attributes = {},
  ...children: Child[]
): Element {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div") as Element;
  if (classes.length) element.className = classes.join(" ");
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.onclick = value;
    else if (value || value === 0) element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...present(children));
  return element;
}

/** Makes the children from `first` on match `children`, keeping the nodes that hold focus or a selection. */
export function patch(parent: Element, children: Child[], first: ChildNode | null = parent.firstChild): void {
  let old = first;
  for (const child of present(children)) {
    const next = old?.nextSibling ?? null;
    if (old) update(old, typeof child === "string" ? new Text(child) : child);
    else parent.append(child);
    old = next;
  }
  while (old) {
    const next: ChildNode | null = old.nextSibling;
    old.remove();
    old = next;
  }
}

function update(old: ChildNode, fresh: Node): void {
  if (old instanceof Text && fresh instanceof Text) {
    if (!fresh.data.startsWith(old.data)) old.data = fresh.data;
    else if (fresh.length > old.length) old.appendData(fresh.data.slice(old.length));
  } else if (
    old instanceof HTMLElement &&
    fresh instanceof HTMLElement &&
    old.tagName === fresh.tagName &&
    old.className === fresh.className
  ) {
    old.onclick = fresh.onclick;
    for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
      const value = fresh.getAttribute(name);
      if (name === "open" || value === old.getAttribute(name)) continue;
      if (value === null) old.removeAttribute(name);
      else old.setAttribute(name, value);
    }
    patch(old, [...fresh.childNodes]);
  } else if (!old.isEqualNode(fresh)) old.replaceWith(fresh);
}

const THUMB = "M7 11v9H4v-9zm0 0 4-7c2 0 3 1 2.5 3L13 10h5a2 2 0 0 1 2 2.4l-1.2 6A2 2 0 0 1 17 20H7";
const RING = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18";
const ICONS = {
  chat: "M7 4h10a4 4 0 0 1 4 4v6a4 4 0 0 1-4 4h-5l-5 3.5V18a4 4 0 0 1-4-4V8a4 4 0 0 1 4-4m1.5 7.5c2 2 5 2 7 0",
  spark: "M12 3c1 6 3 8 9 9-6 1-8 3-9 9-1-6-3-8-9-9 6-1 8-3 9-9",
  person: "M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8M5 20c1-6 13-6 14 0",
  close: "m6 6 12 12M18 6 6 18",
  chevron: "m6 9 6 6 6-6",
  back: "m15 6-6 6 6 6",
  send: "M12 19V5m-6 6 6-6 6 6",
  stop: "M8 8h8v8H8z",
  compose: "M11 5H7a3 3 0 0 0-3 3v9a3 3 0 0 0 3 3h9a3 3 0 0 0 3-3v-4M10 14l1-4 7-7 3 3-7 7z",
  clock: `${RING}m0 4.5V12l3 2`,
  alert: `${RING}m0 5v4.5m0 3.5h.01`,
  spinner: "M12 3a9 9 0 1 0 9 9",
  check: "m5 13 4.5 4.5L19 7",
  shield: "M12 3 5 6v5c0 5 3 8 7 10 4-2 7-5 7-10V6zm-3 9 2 2 4-4",
  copy: "M11 9h7a2 2 0 0 1 2 2v7a2 2 0 0 1-2 2h-7a2 2 0 0 1-2-2v-7a2 2 0 0 1 2-2m-6 6c-.6 0-1-1-1-2V6a2 2 0 0 1 2-2h7c1 0 2 .4 2 1",
  redo: "M20 5v5h-5m4.5 0A8 8 0 1 0 19 16",
  pencil: "m4 20 1-5L16 4l4 4L9 19z",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13m-8 4v5m4-5v5",
  up: THUMB,
  down: THUMB,
};

export type Icon = keyof typeof ICONS;

/** Builds an icon, which screen readers skip. */
export const icon = (name: Icon): SVGElement => drawnIcon(name, ICONS[name]);

export function drawnIcon(name: string, path: string): SVGElement {
  const create = (tag: string) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const svg = create("svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  svg.setAttribute("class", `i-${name}`);
  svg.appendChild(create("path")).setAttribute("d", path);
  return svg;
}

/** Builds a button that shows only an icon. */
export const iconButton = (
  name: Icon,
  label: string,
  onclick: (event: MouseEvent) => unknown,
  more?: Attributes,
) => h("button.icon", { "aria-label": label, title: label, onclick, ...more }, icon(name));

/** Builds a button that looks like a link. */
export const linkButton = (label: string, onclick: () => unknown) => h("button.link", { onclick }, label);

/** Parses a URL, and returns it only if its scheme cannot run code. */
export function safeUrl(href: string, base = location.href): URL | undefined {
  try {
    const url = new URL(href, base);
    if (/^(https?|mailto|tel):$/.test(url.protocol)) return url;
  } catch {
    // Not a URL, so it stays text.
  }
}

/** Builds a link. The site's own pages open in place, since the conversation follows the visitor there. */
export function link(href: string, children: Child[], newTab = false): HTMLElement {
  const url = safeUrl(href);
  if (!url) return h("span", {}, ...children);
  const away = newTab || url.origin !== location.origin;
  return h(
    "a",
    { href: url.href, target: away && "_blank", rel: away && "noopener noreferrer" },
    ...children,
  );
}

/** Builds an image, if its host is allowed. Merely loading one sends its URL, and whatever was put in it. */
export function image(href: string, alt: string, hosts: string[]): HTMLElement | undefined {
  const url = safeUrl(href);
  if (url && hosts.includes(url.host))
    return h("img", { src: url.href, alt: alt || true, referrerpolicy: "no-referrer" });
}

const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/;

/** Finds a text's direction from its words. `dir="auto"` goes by the first letter, which may be a brand's. */
export function directionOf(text: string): string {
  const prose = text.slice(0, 500).replace(/`[^`]*`?|(\]\(|https?:)\S*/g, " ");
  const words = prose.match(/\p{L}[\p{L}\p{M}]*/gu) ?? [];
  const rightToLeft = words.filter((word) => RIGHT_TO_LEFT.test(word)).length;
  // Latin names are common in Arabic and Hebrew, and the reverse is rare.
  return words.length ? (rightToLeft * 3 > words.length ? "rtl" : "ltr") : "";
}

/** Builds text in its own direction, which leaves the direction and alignment of its line alone. */
export const isolated = (text: string): HTMLElement => h("bdi", { dir: directionOf(text) }, text);
