import type { PendingApproval } from "../../protocol.js";
import type { Card } from "../../tools.js";
import { type Child, h, type Icon, icon, isolated } from "../base/dom.js";
import { describeValue, humanize } from "../base/format.js";
import type { Strings } from "../base/options.js";
import type { ToolItem } from "../state/timeline.js";

type Decide = (item: ToolItem, approved: boolean) => void;

const OUTCOME_ICONS = {
  succeeded: "check",
  failed: "alert",
  unknown: "alert",
  declined: "close",
  expired: "clock",
  cancelled: "close",
} satisfies Record<string, Icon>;

const outcomeOf = (state?: string) =>
  state && state in OUTCOME_ICONS ? (state as keyof typeof OUTCOME_ICONS) : undefined;

export const hasEnded = (item: ToolItem): boolean => !!outcomeOf(item.state);

export const approvalSentence = ({ sentence, toolName }: PendingApproval): string =>
  sentence || humanize(toolName);

/** Text in its own direction, aligned with the card's. */
const line = (selector: string, text: string) => h(selector, {}, isolated(text));

const fieldList = (fields: Card["fields"]) =>
  !!fields?.length &&
  h("dl", {}, ...fields.map(({ label, value }) => h("", {}, line("dt", label), line("dd", value))));

const card = ({ title, subtitle, fields }: Card) =>
  h(
    ".card",
    { part: "card" },
    line("p.title", title),
    subtitle && line("p.muted", subtitle),
    fieldList(fields),
  );

function statusLine({ name, state, progress }: ToolItem, text: Strings): HTMLElement {
  const outcome = outcomeOf(state);
  const hidesOutcome = !outcome || outcome === "succeeded";
  return h(
    `p.status.${outcome ?? "running"}`,
    { part: "tool" },
    icon(outcome ? OUTCOME_ICONS[outcome] : "spinner"),
    h(
      "span",
      {},
      isolated((!outcome && progress) || humanize(name)),
      h(hidesOutcome ? "span.unseen" : "span", {}, ` · ${text[outcome ?? "running"]}`),
    ),
  );
}

function approvalCard(item: ToolItem, approval: PendingApproval, text: Strings, decide: Decide): HTMLElement {
  const outcome = outcomeOf(item.decision) ?? outcomeOf(item.state);
  const waiting = !outcome && !item.decision;
  const asking = waiting && approval.approver === "visitor";
  const args = fieldList(
    Object.entries(approval.args)
      .filter(([, value]) => value !== null)
      .map(([name, value]) => ({ label: humanize(name), value: describeValue(value, text) })),
  );
  const ending = waiting
    ? text.staffApproval
    : [item.decision === "approved" && text.approved, outcome ? text[outcome] : item.progress || text.running]
        .filter(Boolean)
        .join(" · ");
  const button = (selector: string, label: string, approved: boolean) =>
    h(selector, { onclick: () => decide(item, approved) }, label);

  return h(
    ".card.approval",
    { part: "approval", role: "group", "aria-label": approvalSentence(approval), tabindex: -1 },
    asking && h("p.status", {}, icon("shield"), text.approvalNeeded),
    line("p.title", approvalSentence(approval)),
    args && (approval.sentence ? h("details", {}, h("summary", {}, text.details), args) : args),
    asking
      ? h(
          ".buttons",
          {},
          button("button.plain", text.decline, false),
          button("button.primary", text.approve, true),
        )
      : h(
          `p.status.ending.${outcome ?? "running"}`,
          {},
          icon(outcome ? OUTCOME_ICONS[outcome] : waiting ? "clock" : "spinner"),
          ending,
        ),
    item.reason && line("p.muted", item.reason),
  );
}

/** Builds a call's row: its approval or status line, and its card. */
export function toolView(item: ToolItem, text: Strings, decide: Decide): Child[] {
  const { approval, display = "card", components } = item;
  const shown = display === "card" && components?.card;
  const redundant = item.state === "succeeded" && (shown || display === "silent");
  return [
    approval ? approvalCard(item, approval, text, decide) : !redundant && statusLine(item, text),
    shown && card(shown),
  ];
}
