// The wire format, generated from masheev_django/protocol. To refresh it, run:
//   python -m masheev_django.interop.openapi > docs/openapi.json && node frontend/scripts/protocol.js

export type TurnStatus = Turn["status"];
export type HandoffState = HandoffChanged["state"];
export type ClientFrame =
  Hello | SendMessage | ActionResult | ReportProgress | DecideApproval | UpdateTools | Stop | Retry | Ping;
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

export interface ActionDone {
  conversationId?: string;
  seq?: number;
  display?: "text" | "card" | "silent";
  components?: Record<string, unknown>;
  events?: Record<string, unknown>;
  type: "action:done";
  invocationId: string;
  toolName: string;
  state: "succeeded" | "failed" | "declined" | "expired" | "cancelled" | "unknown";
}
export interface ActionInvoke {
  conversationId?: string;
  seq?: number;
  type: "action:invoke";
  invocationId: string;
  toolName: string;
  args: Record<string, unknown>;
  pageTool?: boolean;
}
export interface ActionProgress {
  conversationId?: string;
  seq?: number;
  type: "action:progress";
  invocationId: string;
  message: string;
}
export interface ActionResult {
  type: "action:result";
  invocationId: string;
  result?: unknown;
  interrupted?: boolean;
  navigating?: boolean;
}
export interface ActionUpdate {
  conversationId?: string;
  seq?: number;
  type: "action:update";
  invocationId: string;
  toolName: string;
  state: "ready" | "awaiting_approval" | "offered" | "running";
  exchangeCookies?: boolean;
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
  pageContext: boolean;
  attachmentsAllowed: boolean;
  limits: {
    [k: string]: number | null;
  };
}
export interface ApprovalDecided {
  conversationId?: string;
  seq?: number;
  type: "approval:decided";
  approvalId: string;
  approved: boolean;
  state: "approved" | "declined" | "expired" | "cancelled";
  reason?: string;
}
export interface ApprovalRequest {
  conversationId?: string;
  seq?: number;
  approvalId: string;
  invocationId: string;
  toolName: string;
  args: Record<string, unknown>;
  approver: "visitor" | "staff";
  sentence?: string;
  expiresAt?: string;
  type: "approval:request";
}
export interface Arrival {
  invocationId: string;
  page?: Page;
}
export interface Page {
  url: string;
  title?: string;
  context?: Record<string, unknown>;
}
export interface AttachedFile {
  id: string;
  name: string;
  mediaType: string;
  size: number;
  width?: number;
  height?: number;
}
export interface ChatMessage {
  id: string;
  role: "user" | "assistant" | "staff";
  content: string;
  state: "complete" | "stopped" | "incomplete";
  createdAt: string;
  clientMessageId?: string;
  rating?: "up" | "down";
  sources?: Source[];
  attachments?: AttachedFile[];
}
export interface Source {
  number: number;
  title: string;
  url: string;
}
export interface Hello {
  type: "hello";
  token: string;
  conversationId?: string;
  after?: number;
}
export interface SendMessage {
  content: string;
  attachments?: string[];
  clientMessageId?: string;
  clientTools?: Record<string, unknown>[];
  responseSchema?: Record<string, unknown>;
  page?: Page;
  consented?: boolean;
  type: "message";
}
export interface ReportProgress {
  type: "action:progress";
  invocationId: string;
  message: string;
}
export interface DecideApproval {
  approvalId: string;
  approved: boolean;
  reason?: string;
  type: "approval:decide";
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
export interface Ping {
  type: "ping";
}
export interface ContactRequest {
  email: string;
  name?: string;
}
export interface ConversationPage {
  count: number;
  results: ConversationSummary[];
  nextPage?: number;
}
export interface ConversationSummary {
  conversationId: string;
  title: string;
  status: "running" | "done" | "client_tool_call" | "approval_required" | "stopped" | "error";
  seq: number;
  createdAt: string;
  updatedAt: string;
}
export interface CookiesExchanged {
  paths: string[];
}
export interface CsrfToken {
  token: string;
  headerName: string;
}
export interface Decision {
  approvalId: string;
  approved: boolean;
  reason?: string;
}
export interface Delta {
  type: "delta";
  messageId: string;
  text: string;
  offset: number;
  end: number;
}
export interface EarlierMessage {
  role: "user" | "assistant";
  content: string;
}
export interface Error {
  code: string;
  message: string;
  retryAfter?: number;
  type: "error";
  ref?: string;
}
export interface Events {
  events: (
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
    | Error
  )[];
  seq: number;
}
export interface Ready {
  type: "ready";
  conversationId?: string;
  seq: number;
}
export interface MessageStored {
  conversationId?: string;
  seq?: number;
  type: "message";
  message: ChatMessage;
}
export interface MessageDiscarded {
  conversationId?: string;
  seq?: number;
  type: "message:discard";
  messageId: string;
}
export interface MessageRated {
  conversationId?: string;
  seq?: number;
  type: "message:rated";
  messageId: string;
  rating?: "up" | "down";
}
export interface TurnRunning {
  conversationId?: string;
  seq?: number;
  type: "turn:running";
  turnId: string;
}
export interface TurnReached {
  conversationId: string;
  seq?: number;
  turnId?: string;
  messageId: string;
  status: "running" | "done" | "client_tool_call" | "approval_required" | "stopped" | "error";
  content: string;
  tools: ToolActivity[];
  sources?: Source[];
  output?: unknown;
  pendingAction?: PendingAction;
  pendingApproval?: PendingApproval;
  error?: Problem;
  type: "turn";
}
export interface ToolActivity {
  display?: "text" | "card" | "silent";
  components?: Record<string, unknown>;
  events?: Record<string, unknown>;
  id: string;
  name: string;
  state:
    | ("ready" | "awaiting_approval" | "offered" | "running")
    | ("succeeded" | "failed" | "declined" | "expired" | "cancelled" | "unknown");
}
export interface PendingAction {
  executionId: string;
  toolName: string;
  args: Record<string, unknown>;
  pageTool?: boolean;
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
export interface Problem {
  code: string;
  message: string;
  retryAfter?: number;
}
export interface HandoffChanged {
  conversationId?: string;
  seq?: number;
  type: "handoff";
  state: "none" | "requested" | "active";
}
export interface Pong {
  type: "pong";
}
export interface ExchangeCookies {
  path?: string;
  unreachable?: boolean;
}
export interface HandoffRequest {
  requested?: boolean;
}
export interface NewConversation {
  messages?: EarlierMessage[];
  clientMessageId?: string;
  attachments?: string[];
  clientTools?: Record<string, unknown>[];
  responseSchema?: Record<string, unknown>;
  page?: Page;
  consented?: boolean;
}
export interface NewMessage {
  content: string;
  attachments?: string[];
  clientMessageId?: string;
  clientTools?: Record<string, unknown>[];
  responseSchema?: Record<string, unknown>;
  page?: Page;
  consented?: boolean;
}
export interface OpenSession {
  inboxId?: string;
  tools?: Record<string, unknown>[];
  instructions?: string;
  signedInstructions?: string;
  previousToken?: string;
  language?: string;
  timeZone?: string;
  pageTools?: boolean;
}
export interface OpenedSession {
  token: string;
  expiresAt: string;
  inbox: Appearance;
  visitorId: string;
  signedIn: boolean;
  id?: string;
  exchangeCookies?: boolean;
}
export interface Progress {
  executionId: string;
  message: string;
}
export interface Rating {
  messageId: string;
  rating: ("up" | "down") | null;
  comment?: string;
}
export interface Regeneration {
  content?: string;
  clientMessageId?: string;
  turnId?: string;
  page?: Page;
  consented?: boolean;
}
export interface Resume {
  toolResult?: ToolAnswer;
  approval?: Decision;
}
export interface ToolAnswer {
  executionId: string;
  success: boolean;
  output?: unknown;
  error?: string;
  interrupted?: boolean;
  navigating?: boolean;
}
export interface RetryRequest {
  consented?: boolean;
}
export interface Seen {
  seq: number;
}
export interface SessionTools {
  tools: Record<string, unknown>[];
}
export interface Transcript {
  conversationId: string;
  messages: ChatMessage[];
  hasEarlier?: boolean;
  tools: ToolActivity[];
  turn: Turn;
  handoff: "none" | "requested" | "active";
  seq: number;
}
export interface Turn {
  conversationId: string;
  turnId?: string;
  messageId: string;
  status: "running" | "done" | "client_tool_call" | "approval_required" | "stopped" | "error";
  content: string;
  tools: ToolActivity[];
  sources?: Source[];
  output?: unknown;
  pendingAction?: PendingAction;
  pendingApproval?: PendingApproval;
  error?: Problem;
}
export interface UploadedFile {
  id: string;
  name: string;
  mediaType: string;
  size: number;
  width?: number;
  height?: number;
  note?: string;
}
export interface Waiting {
  notice: string;
  awayUntil?: string;
  email?: string;
  asksForEmail: boolean;
}
export interface Withdrawal {
  approvalId: string;
}
