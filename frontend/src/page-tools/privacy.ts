import { decoded, isTokenLike } from "../widget/base/page-context.js";

export type Control = HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement;

const SECRET_AUTOCOMPLETE = /(^|\s)(cc-|current-password|new-password|one-time-code)/i;
/** For a password that is being shown as text, and for a card's fields that have no `autocomplete`. */
const SECRET_WORDS = new RegExp(
  [
    "pass ?(word|wd|wort|code|phrase)|kennwort|mot de passe|contraseña|senha|كلمة (المرور|السر)|パスワード|密码",
    "(card|cc) ?(num|no\\b|exp|code|verif)|(credit|debit) ?card|security code|kartennummer|numéro de (la )?carte",
    "número de (la )?tarjeta|رقم البطاقة|カード番号",
    "\\b(pwd|pin(?! ?code)|otp|totp|cvv|cvc|csc|ccv|secret|token|api ?key)\\d?\\b",
  ].join("|"),
  "i",
);
const DIGIT_GROUPS = /\d+(?:[\s.-]{1,3}\d+)*/g;

/** Fields that were once of type password, which a "show" button may since have changed. */
const passwords = new WeakSet<Element>();

/** Says whether a control must be neither read nor filled, wherever it stands. */
export function isSecret(control: Control, label = ""): boolean {
  if (control.type === "password") passwords.add(control);
  if (passwords.has(control) || control.type === "hidden") return true;
  if (SECRET_AUTOCOMPLETE.test(control.getAttribute("autocomplete") ?? "")) return true;
  // "Credit card" may be a way to pay.
  if (["checkbox", "radio"].includes(control.type)) return false;
  const words = `${control.name} ${control.id} ${label}`
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .replace(/[_-]/g, " ");
  const masked = getComputedStyle(control).getPropertyValue("-webkit-text-security");
  return SECRET_WORDS.test(words) || (!!masked && masked !== "none");
}

function isCardNumber(digits: string): boolean {
  if (!/^[2-6]\d{13,18}$/.test(digits)) return false;
  const terms = [...digits].reverse().map((digit, place) => (place % 2 ? +digit * 2 : +digit));
  return terms.reduce((sum, term) => sum + (term > 9 ? term - 9 : term), 0) % 10 === 0;
}

/** Says whether some neighbouring groups of digits make a card number. Its expiry date may follow it. */
function holdsCardNumber(run: string): boolean {
  const groups = run.split(/\D+/);
  return groups.some((_, start) => {
    let digits = "";
    for (const group of groups.slice(start, start + 19)) {
      // No card is printed with a shorter group before its last.
      digits += group;
      if (isCardNumber(digits)) return true;
      if (group.length < 4) break;
    }
    return false;
  });
}

export const withoutCardNumbers = (text: string): string =>
  text.replace(DIGIT_GROUPS, (run) => (holdsCardNumber(run) ? "[card number]" : run));

/** Gives a link's address if it is on this origin, and holds nothing that may be a secret. */
export function shownAddress({ origin, pathname, search }: HTMLAnchorElement): string | undefined {
  const parts = [...pathname.split("/").map(decoded), ...[...new URLSearchParams(search)].flat()];
  return origin === location.origin && !parts.some(isTokenLike) ? pathname + search : undefined;
}
