import type { PendingApproval } from "../../protocol.js";
import { type Child, h, type Icon, icon, isolated } from "../base/dom.js";
import { describeValue, humanize } from "../base/format.js";
import type { Settings, Strings } from "../base/options.js";
import type { ChatActions } from "../state/chat.js";
import type { ToolItem } from "../state/timeline.js";
import { cardViews, fieldList, line } from "./card-view.js";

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

/** Names a tool for the visitor. Only the page tools have translations. */
export const toolLabel = (name: string, text: Strings): string =>
  text[`tool_${name}` as keyof Strings] ?? humanize(name);

export const approvalSentence = ({ sentence, toolName }: PendingApproval, text: Strings): string =>
  sentence || toolLabel(toolName, text);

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
      isolated((!outcome && progress) || toolLabel(name, text)),
      h(hidesOutcome ? "span.unseen" : "span", {}, ` · ${text[outcome ?? "running"]}`),
    ),
  );
}

function approvalCard(
  item: ToolItem,
  approval: PendingApproval,
  text: Strings,
  actions: ChatActions,
): HTMLElement {
  const outcome = outcomeOf(item.decision) ?? outcomeOf(item.state);
  const waiting = !outcome && !item.decision;
  const asking = waiting && approval.approver === "visitor";
  // Its arguments are named as the page labels its fields.
  const labelOf = approval.toolName === "fill_form" ? String : humanize;
  const args = fieldList(
    Object.entries(approval.args)
      .filter(([, value]) => value !== null)
      .map(([name, value]) => ({ label: labelOf(name), value: describeValue(value, text) })),
  );
  const ending = waiting
    ? text.staffApproval
    : [item.decision === "approved" && text.approved, outcome ? text[outcome] : item.progress || text.running]
        .filter(Boolean)
        .join(" · ");
  const button = (selector: string, label: string, approved: boolean) =>
    h(selector, { onclick: () => actions.decide(item, approved) }, label);

  return h(
    ".card.approval",
    { part: "approval", role: "group", "aria-label": approvalSentence(approval, text), tabindex: -1 },
    asking && h("p.status", {}, icon("shield"), text.approvalNeeded),
    line("p.title", approvalSentence(approval, text)),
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
    // The second half of a double click on Approve must not land on this.
    waiting &&
      !asking &&
      h(
        ".buttons",
        {},
        h("button.plain", { onclick: ({ detail }) => detail < 2 && actions.withdraw(item) }, text.withdraw),
      ),
    item.reason && line("p.muted", item.reason),
  );
}

/** Builds a call's row: its approval or status line, and its cards. */
export function toolView(item: ToolItem, settings: Settings, actions: ChatActions): Child[] {
  const { text } = settings;
  const { approval } = item;
  const cards = cardViews(item, settings, actions.send);
  // A call that is both cancelled and silent only repeated an earlier one, which is on show.
  const redundant =
    item.display === "silent"
      ? ["succeeded", "cancelled"].includes(item.state)
      : item.state === "succeeded" && cards.length;
  return [
    approval ? approvalCard(item, approval, text, actions) : !redundant && statusLine(item, text),
    ...cards,
  ];
}
