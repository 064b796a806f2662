import type { AttachedFile } from "../protocol.js";
import { h } from "../widget/base/dom.js";
import { fileIcon } from "./icons.js";
import type { Transfers } from "./transfers.js";

const LONGEST_SIDE = 480;
const KEPT = 20;

/** Draws images on canvases, which no policy's `img-src` forbids, once they scroll into view. */
export class Previews {
  #transfers: Transfers;
  #bitmaps = new Map<string, Promise<ImageBitmap>>();

  constructor(transfers: Transfers) {
    this.#transfers = transfers;
  }

  of({ id, width, height }: Partial<AttachedFile>): Element {
    if (!(id && width && height)) return fileIcon("file");
    const scale = Math.min(1, LONGEST_SIDE / Math.max(width, height));
    const canvas = h<HTMLCanvasElement>("canvas", {
      width: Math.ceil(width * scale),
      height: Math.ceil(height * scale),
      "aria-hidden": "true",
    });
    const observer = new IntersectionObserver((entries) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      observer.disconnect();
      this.#bitmap(id, canvas).then(
        (bitmap) => canvas.getContext("2d")?.drawImage(bitmap, 0, 0, canvas.width, canvas.height),
        () => {
          this.#bitmaps.delete(id);
          canvas.replaceWith(fileIcon("file"));
        },
      );
    });
    observer.observe(canvas);
    return canvas;
  }

  #bitmap(id: string, { width, height }: HTMLCanvasElement): Promise<ImageBitmap> {
    const bitmaps = this.#bitmaps;
    const size = { resizeWidth: width, resizeHeight: height, resizeQuality: "high" } as const;
    const bitmap =
      bitmaps.get(id) ?? this.#transfers.download(id).then((blob) => createImageBitmap(blob, size));
    bitmaps.set(id, bitmap);
    for (const old of [...bitmaps.keys()].slice(0, -KEPT)) bitmaps.delete(old);
    return bitmap;
  }
}
