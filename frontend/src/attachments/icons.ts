import { drawnIcon } from "../widget/base/dom.js";

const PATHS = {
  clip: "m20 11-8 8a5 5 0 0 1-7-7l8.5-8.5a3.3 3.3 0 0 1 4.7 4.7L10 16.5a1.7 1.7 0 0 1-2.4-2.4L15 6.7",
  camera:
    "M5 7h3l1.5-2h5L16 7h3a2 2 0 0 1 2 2v8a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2V9a2 2 0 0 1 2-2m7 3a3 3 0 1 0 0 6 3 3 0 0 0 0-6",
  file: "M13 3H7a2 2 0 0 0-2 2v14a2 2 0 0 0 2 2h10a2 2 0 0 0 2-2V9zm0 0v6h6",
};

export const fileIcon = (name: keyof typeof PATHS): SVGElement => drawnIcon(name, PATHS[name]);
