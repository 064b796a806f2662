/** Says whether the panel fills the screen. styles/modes.css has the same condition. */
export const isSmallScreen = (): boolean => matchMedia("(max-width: 520px), (max-height: 480px)").matches;

/** Keeps the widget clear of an on-screen keyboard, of which fixed elements take no notice on iOS. */
export function followViewport(root: HTMLElement, signal: AbortSignal): void {
  const viewport = window.visualViewport;
  if (!viewport) return;
  const measure = () => {
    // Pinch zoom shrinks it too, and then the layout must stay as it is.
    const covered = viewport.scale > 1.01 ? 0 : innerHeight - viewport.height;
    const top = covered > 1 ? viewport.offsetTop : 0;
    root.style.setProperty("--above", `${top}px`);
    root.style.setProperty("--below", `${covered > 1 ? covered - top : 0}px`);
  };
  for (const name of ["resize", "scroll"]) viewport.addEventListener(name, measure, { signal });
}

/** Hides typed characters from the page, which cannot see the input and would take them for shortcuts. */
export function isolateTyping(input: HTMLElement): void {
  for (const name of ["keydown", "keypress", "keyup"] as const) {
    input.addEventListener(name, (event) => {
      if (event.key?.length === 1 && !event.ctrlKey && !event.metaKey) event.stopPropagation();
    });
  }
}

/** Keeps Tab inside a panel that covers the page. */
export function trapTab(panel: HTMLElement, event: KeyboardEvent): void {
  const stops = [
    ...panel.querySelectorAll<HTMLElement>('a,button,input,textarea,summary,[tabindex="0"]'),
  ].filter((element) => element.offsetParent);
  if (event.shiftKey) stops.reverse();
  if (event.target === stops.at(-1) || (event.shiftKey && event.target === panel)) {
    event.preventDefault();
    stops[0]?.focus();
  }
}
