// The wire format. Its source is masheev_django/protocol.

export type TurnStatus = "running" | "done" | "client_tool_call" | "approval_required" | "stopped" | "error";
export type OpenState = "ready" | "awaiting_approval" | "offered" | "running";
export type FinalState = "succeeded" | "failed" | "declined" | "expired" | "cancelled" | "unknown";
export type HandoffState = "none" | "requested" | "active";

export interface Problem {
  code: string;
  message: string;
  retryAfter?: number;
}
export interface ChatMessage {
  id: string;
  role: "user" | "assistant" | "staff";
  content: string;
  state: "complete" | "stopped" | "incomplete";
  createdAt: string;
  clientMessageId?: string;
  rating?: "up" | "down";
}
export interface Shown {
  display?: "text" | "card" | "silent";
  components?: Record<string, unknown>;
  events?: Record<string, unknown>;
}
export interface ToolActivity extends Shown {
  id: string;
  name: string;
  state: OpenState | FinalState;
}
export interface PendingAction {
  executionId: string;
  toolName: string;
  args: Record<string, unknown>;
}
export interface PendingApproval {
  approvalId: string;
  invocationId: string;
  toolName: string;
  args: Record<string, unknown>;
  approver: "visitor" | "staff";
  sentence?: string;
  expiresAt?: string;
}
export interface Turn {
  conversationId: string;
  turnId?: string;
  messageId: string;
  status: TurnStatus;
  content: string;
  tools: ToolActivity[];
  output?: unknown;
  pendingAction?: PendingAction;
  pendingApproval?: PendingApproval;
  error?: Problem;
}
export interface Appearance {
  id: string;
  enabled: boolean;
  agentName: string;
  greeting: string;
  placeholder: string;
  questions: string[];
  position: "left" | "right";
  colorScheme: "light" | "dark" | "auto";
  accentColor: string;
  hideHeader: boolean;
  privacyUrl: string;
  requireConsent: boolean;
  imageHosts: string[];
  signInRequired: boolean;
  handoffAllowed: boolean;
  limits: Record<string, number | null>;
}

export interface SendMessage {
  type: "message";
  content: string;
  clientMessageId?: string;
  clientTools?: Record<string, unknown>[];
  responseSchema?: Record<string, unknown>;
}
export interface ActionResult {
  type: "action:result";
  invocationId: string;
  result?: unknown;
  interrupted?: boolean;
}
export interface ReportProgress {
  type: "action:progress";
  invocationId: string;
  message: string;
}
export interface DecideApproval {
  type: "approval:decide";
  approvalId: string;
  approved: boolean;
  reason?: string;
}
export interface UpdateTools {
  type: "tools:update";
  tools: Record<string, unknown>[];
}
export interface Stop {
  type: "stop";
}
export interface Retry {
  type: "retry";
}

export interface Stored {
  conversationId?: string;
  seq?: number;
}
export interface MessageStored extends Stored {
  type: "message";
  message: ChatMessage;
}
export interface MessageDiscarded extends Stored {
  type: "message:discard";
  messageId: string;
}
export interface MessageRated extends Stored {
  type: "message:rated";
  messageId: string;
  rating?: "up" | "down";
}
export interface TurnRunning extends Stored {
  type: "turn:running";
  turnId: string;
}
export interface TurnReached extends Turn {
  type: "turn";
  seq?: number;
}
export interface ActionUpdate extends Stored {
  type: "action:update";
  invocationId: string;
  toolName: string;
  state: OpenState;
}
export interface ActionInvoke extends Stored {
  type: "action:invoke";
  invocationId: string;
  toolName: string;
  args: Record<string, unknown>;
}
export interface ActionProgress extends Stored {
  type: "action:progress";
  invocationId: string;
  message: string;
}
export interface ActionDone extends Shown, Stored {
  type: "action:done";
  invocationId: string;
  toolName: string;
  state: FinalState;
}
export interface ApprovalRequest extends PendingApproval, Stored {
  type: "approval:request";
}
export interface ApprovalDecided extends Stored {
  type: "approval:decided";
  approvalId: string;
  approved: boolean;
  state: "approved" | "declined" | "expired" | "cancelled";
  reason?: string;
}
export interface HandoffChanged extends Stored {
  type: "handoff";
  state: HandoffState;
}
export interface Ready {
  type: "ready";
  conversationId?: string;
  seq: number;
}
export interface Delta {
  type: "delta";
  messageId: string;
  text: string;
  offset: number;
  end: number;
}
export interface Pong {
  type: "pong";
}
export interface Error extends Problem {
  type: "error";
  ref?: string;
}
export type ServerFrame =
  | Ready
  | MessageStored
  | MessageDiscarded
  | MessageRated
  | Delta
  | TurnRunning
  | TurnReached
  | ActionUpdate
  | ActionInvoke
  | ActionProgress
  | ActionDone
  | ApprovalRequest
  | ApprovalDecided
  | HandoffChanged
  | Pong
  | Error;

export interface CsrfToken {
  token: string;
  headerName: string;
}
export interface OpenedSession {
  token: string;
  expiresAt: string;
  inbox: Appearance;
  visitorId: string;
  signedIn: boolean;
}
export interface Events {
  events: ServerFrame[];
  seq: number;
}
export interface ConversationSummary {
  conversationId: string;
  title: string;
  status: TurnStatus;
  createdAt: string;
  updatedAt: string;
}
export interface ConversationPage {
  count: number;
  results: ConversationSummary[];
  nextPage?: number;
}
