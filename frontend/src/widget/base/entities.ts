// The browser's own decoder is an HTML parser, which a Trusted Types policy forbids. Rarer names stay as written.

const table = (names: string, characters: string) =>
  new Map(names.split(" ").map((name, index) => [name, characters[index]]));

const SYMBOLS = table(
  "amp lt gt quot apos nbsp copy reg trade euro pound yen cent mdash ndash hellip times divide deg " +
    "plusmn minus middot bull sect para micro sup2 sup3 frac12 frac14 frac34 laquo raquo lsquo rsquo ldquo rdquo " +
    "bdquo iexcl iquest szlig larr uarr rarr darr harr rArr le ge ne asymp infin check hearts ensp emsp thinsp shy aelig oelig oslash",
  `&<>"'\u00a0©®™€£¥¢—–…×÷°±−·•§¶µ²³½¼¾«»‘’“”„¡¿ß←↑→↓↔⇒≤≥≠≈∞✓♥\u2002\u2003\u2009\u00adæœø`,
);
const ACCENTS = table(
  "grave acute circ tilde uml ring caron cedil",
  "\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327",
);

/** Decodes HTML's character references, such as `&rarr;`, `&eacute;` and `&#8364;`. */
export const decodeEntities = (text: string): string =>
  text.replace(/&(#?)(\w{1,8});/g, (entity, numeric, name) => {
    const code = Number(`0${name}`);
    if (numeric) return code > 0 && code < 0x110000 ? String.fromCodePoint(code) : entity;
    const letter = (name[0] + ACCENTS.get(name.slice(1))).normalize();
    return SYMBOLS.get(name) ?? (letter[1] ? entity : letter);
  });
