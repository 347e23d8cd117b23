import type { components } from "./schema";

export type Schemas = components["schemas"];
export type Session = Schemas["Session"];
export type AgentRequest = Schemas["Request"];
export type Display = AgentRequest["display"];
export type Subagent = Schemas["Subagent"];
export type TimelineEvent = Schemas["Event"];
export type Provider = Schemas["AgentProvider"];
export type Feature = Provider["features"][number];
export type Step = Schemas["Step"];
export type Task = Schemas["Task"];
export type Schedule = Schemas["Schedule"];
export type Rule = Schemas["Rule"];
export type Totals = Schemas["UsageTotals"];
export type Diff = Schemas["Diff"];
export type FileDiff = Schemas["FileDiff"];
export type Checkpoint = Schemas["Checkpoint"];
export type Collision = Schemas["Collision"];
export type Landing = Schemas["Landing"];
export type Review = Schemas["Review"];
export type Verification = Schemas["Verification"];
export type ChangeSummary = Schemas["ChangeSummary"];
export type Attempt = Schemas["ComparedAttempt"];
export type Finding = Schemas["Finding"];
export type PullRequest = Schemas["PullRequest"];
export type Service = Schemas["Service"];
export type Side = "old" | "new";
export type Answer = Schemas["NewAnswer"];
export type SandboxProfile = Session["sandboxProfile"];
export type Json = Record<string, unknown>;

/** The data of each frame of the event stream, by the frame's name. */
export type Frames = Schemas["Frames"];
