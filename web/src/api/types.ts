import type { components } from "./schema";

export type Schemas = components["schemas"];
export type Session = Schemas["Session"];
export type AgentRequest = Schemas["Request"];
export type Subagent = Schemas["Subagent"];
export type TimelineEvent = Schemas["Event"];
export type Step = Schemas["Step"];
export type Task = Schemas["Task"];
export type Totals = Schemas["UsageTotals"];
export type Diff = Schemas["Diff"];
export type FileDiff = Schemas["FileDiff"];
export type Collision = Schemas["Collision"];
export type Landing = Schemas["Landing"];
export type Review = Schemas["Review"];
export type Finding = Schemas["Finding"];
export type PullRequest = Schemas["PullRequest"];
export type Side = "old" | "new";
export type Answer = Schemas["NewAnswer"];
export type SandboxProfile = Session["sandboxProfile"];
export type Json = Record<string, unknown>;

/** The stream's frames that the dashboard acts on. OpenAPI does not describe sockets. */
export interface Frames {
  "session:new": Session;
  "session:updated": Session;
  "session:restored": Session;
  "session:status": Partial<Session> & { id: string };
  "session:activity": Partial<Session> & { id: string };
  "session:archived": { id: string };
  "session:hook": { id: string; event: TimelineEvent };
  "session:subagents": { id: string; subagents: Subagent[] };
  "session:message": Pick<Schemas["Message"], "state" | "note"> & {
    id: string;
    messageId: string;
    queuedMessages: number;
  };
  "session:usage": Pick<Session, "id" | "costUsd" | "contextPct">;
  "session:snapshot": Pick<Session, "id" | "snapshot" | "headBranch" | "branchNote">;
  "session:changes": Pick<Session, "id" | "changedFiles">;
  "collisions:update": Collision[];
  "landing:update": Landing;
  "hosts:update": unknown;
  "queue:update": Schemas["Queue"];
  "backlog:update": { tasks: Task[]; status: Schemas["BacklogStatus"] };
  "usage:limits": Schemas["Limits"];
  "request:new": AgentRequest;
  "request:answered": { id: string; sessionId: string; decision: string };
  "request:closed": { id: string };
}
