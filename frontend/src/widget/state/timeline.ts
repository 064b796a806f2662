import type { MessageFiles } from "../../attachments/host.js";
import type { Unsent } from "../../page/events.js";
import type {
  ApprovalDecided,
  ChatMessage,
  HandoffState,
  PendingApproval,
  Problem,
  ServerFrame,
  ToolActivity,
  Turn,
  TurnStatus,
} from "../../protocol.js";
import type { ClientToolResult, QuickReply } from "../../tools.js";

export interface MessageItem extends Pick<ChatMessage, "id" | "role" | "content" | "rating" | "sources"> {
  kind: "message";
  attachments?: MessageFiles;
  state: ChatMessage["state"] | "streaming" | "unsent";
  /** It ended a turn, so it can be rated. */
  final?: boolean;
  /** Set once the visitor has rated it on this page. */
  comment?: { text?: string; sent?: boolean };
  error?: Problem;
  /** On the latest turn's last message, for as long as that turn can be regenerated. */
  turn?: Replaceable;
}

export interface Replaceable {
  turnId: string;
  question: string;
}

export interface ToolItem
  extends Pick<ToolActivity, "id" | "name" | "state">,
    Pick<ClientToolResult, "display" | "components"> {
  kind: "tool";
  progress?: string;
  approval?: PendingApproval;
  /** `sent` while the visitor's decision is on its way. */
  decision?: ApprovalDecided["state"] | "sent";
  reason?: string;
}

export interface HandoffItem {
  kind: "handoff";
  id: string;
  state: HandoffState;
}

export type Item = MessageItem | ToolItem | HandoffItem;

/** Builds a conversation's rows from its frames. A changed item is replaced, which shows what to redraw. */
export class Timeline {
  status: TurnStatus = "done";
  error?: Problem;
  handoff: HandoffState = "none";
  quickReplies: QuickReply[] = [];
  seq = 0;
  /** The `seq` of each event that the visitor should read. */
  readonly incoming: number[] = [];
  /** The `seq` of the latest event to or from staff. */
  staffSeq = 0;
  /** The id of the item that has `turn`. */
  replaceable?: string;
  /** The visitor's messages, by the server's id. */
  #questions = new Map<string, MessageItem>();
  #historyEnd = Infinity;
  #items = new Map<string, Item>();
  /** Messages that were sent during a turn, by the server's id. Each takes its place when its own starts. */
  #queued = new Map<string, MessageItem>();
  #unsent = new Map<string, MessageItem>();
  #approvals = new Map<string, string>();

  get items(): Item[] {
    return [...this.#items.values(), ...this.#queued.values(), ...this.#unsent.values()];
  }

  get caughtUp(): boolean {
    return this.seq >= this.#historyEnd;
  }

  get turnIsRunning(): boolean {
    return ["running", "client_tool_call"].includes(this.status);
  }

  get awaitsStaff(): boolean {
    const waits = (id: string) => {
      const { state, approval } = this.#items.get(id) as ToolItem;
      return state === "awaiting_approval" && approval?.approver === "staff";
    };
    return this.handoff !== "none" || [...this.#approvals.values()].some(waits);
  }

  get sending(): boolean {
    return [...this.#unsent.values()].some((message) => !message.error);
  }

  addUnsent({ clientMessageId: id, content, attachments, error }: Unsent): void {
    const stored = this.#items.has(id) || [...this.#queued.values()].some((message) => message.id === id);
    if (stored || !(content.trim() || attachments?.length)) return;
    this.#unsent.set(id, { kind: "message", id, role: "user", content, attachments, state: "unsent", error });
    this.quickReplies = [];
  }

  removeUnsent(id: string): void {
    this.#unsent.delete(id);
  }

  ratingOf(id: string): MessageItem["rating"] {
    return (this.#items.get(id) as MessageItem | undefined)?.rating;
  }

  change(id: string | undefined, changes: Partial<MessageItem> | Partial<ToolItem>): void {
    const item = id && this.#items.get(id);
    if (item) this.#items.set(id, { ...item, ...changes } as Item);
  }

  /** Takes back the visitor's decision after a refusal. If the server has made its own, that stands. */
  withdrawDecision(id: string): void {
    if ((this.#items.get(id) as ToolItem).decision === "sent") this.change(id, { decision: undefined });
  }

  apply(frame: ServerFrame): void {
    if (frame.type === "ready") this.#historyEnd = Math.min(this.#historyEnd, frame.seq);
    else if ("seq" in frame) this.seq = Math.max(this.seq, frame.seq ?? 0);

    if (["message", "turn:running", "handoff"].includes(frame.type)) {
      this.change(this.replaceable, { turn: undefined });
      this.replaceable = undefined;
    }

    let withStaff = this.awaitsStaff;
    switch (frame.type) {
      case "message": {
        const { message } = frame;
        // The visitor's message keeps the id that it was first drawn under.
        const id = message.clientMessageId ?? message.id;
        this.#unsent.delete(id);
        const item = { ...message, id, kind: "message" } as const;
        if (message.role === "user") this.#questions.set(message.id, item);
        const inTurn = this.turnIsRunning || this.status === "approval_required";
        if (message.role === "user" && (inTurn || this.#queued.size)) this.#queued.set(message.id, item);
        else this.#items.set(id, item);
        if (message.role === "user") this.quickReplies = [];
        else this.incoming.push(this.seq);
        break;
      }
      case "delta": {
        const id = frame.messageId;
        const draft = this.#items.get(id) as MessageItem | undefined;
        if (draft && draft.state !== "streaming") break;
        const content = ((frame.offset && draft?.content) || "") + frame.text;
        this.#items.set(id, { kind: "message", id, role: "assistant", content, state: "streaming" });
        break;
      }
      case "message:discard":
        this.#items.delete(this.#itemId(frame.messageId));
        break;
      case "message:rated":
        this.change(frame.messageId, { rating: frame.rating });
        break;
      case "turn:running":
        this.#dequeue(frame.turnId);
        this.status = "running";
        this.error = undefined;
        break;
      case "turn":
        this.#dequeue(frame.turnId);
        this.status = frame.status;
        this.error = frame.error;
        if (frame.status === "done") this.change(frame.messageId, { final: true });
        if (["done", "stopped"].includes(frame.status)) this.#offerToRegenerate(frame);
        break;
      case "action:update":
        this.#tool(frame, { state: frame.state });
        break;
      case "action:invoke":
        this.#tool(frame, { state: "running" });
        break;
      case "action:progress":
        this.change(frame.invocationId, { progress: frame.message });
        break;
      case "action:done": {
        const { state, display } = frame;
        const components = frame.components as ToolItem["components"];
        this.#tool(frame, { state, display, components });
        withStaff ||= (this.#items.get(frame.invocationId) as ToolItem).approval?.approver === "staff";
        if (display !== "silent") this.quickReplies = components?.quickReplies ?? this.quickReplies;
        break;
      }
      case "approval:request":
        this.#approvals.set(frame.approvalId, frame.invocationId);
        this.#tool(frame, { state: "awaiting_approval", approval: frame, decision: undefined });
        if (frame.approver === "visitor") this.incoming.push(this.seq);
        break;
      case "approval:decided":
        this.change(this.#approvals.get(frame.approvalId), { decision: frame.state, reason: frame.reason });
        // Otherwise the assistant's answer follows, and is counted.
        if (this.handoff !== "none" && frame.state !== "cancelled") this.incoming.push(this.seq);
        break;
      case "handoff":
        if (this.handoff !== frame.state)
          this.#items.set(`${this.seq}`, { kind: "handoff", id: `${this.seq}`, state: frame.state });
        this.handoff = frame.state;
    }
    if (withStaff || this.awaitsStaff) this.staffSeq = this.seq;
  }

  #itemId(messageId: string): string {
    return this.#questions.get(messageId)?.id ?? messageId;
  }

  #offerToRegenerate({ turnId = "", messageId }: Turn): void {
    const question = this.#questions.get(turnId)?.content;
    if (question === undefined || this.handoff !== "none") return;
    // A turn that wrote nothing has only its question.
    this.replaceable = this.#itemId(this.#items.has(messageId) ? messageId : turnId);
    this.change(this.replaceable, { turn: { turnId, question } });
  }

  /** Gives a turn's message its place, after any that were queued before it. */
  #dequeue(turnId = ""): void {
    for (const [id, item] of this.#queued) {
      if (!this.#queued.has(turnId)) break;
      this.#queued.delete(id);
      this.#items.set(item.id, item);
    }
  }

  #tool(
    { invocationId: id, toolName: name }: { invocationId: string; toolName: string },
    changes: Partial<ToolItem>,
  ) {
    if (!this.#items.has(id)) this.#items.set(id, { kind: "tool", id, name, state: "ready" });
    this.change(id, changes);
  }
}
