import type { Settings } from "../widget/base/options.js";
import { english } from "./strings.js";

/** The template tag gives this bundle's translations together with the widget's. */
export const textOf = ({ text }: Settings): typeof english => ({ ...english, ...text });
