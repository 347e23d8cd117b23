// What has been typed into the form for a new agent, and the request that it makes.
import type { Feature, Provider, Schemas } from "../api/types";
import { offers } from "../state/providers";
import { type WorkField, workOf } from "./ExistingWork";
import { effortsOf, modesOf } from "./ProviderChoice";

export type Field =
  | WorkField
  | "repoPath"
  | "baseBranch"
  | "prompt"
  | "name"
  | "agentProvider"
  | "model"
  | "effort"
  | "permissionMode"
  | "sandboxProfile"
  | "allowedHosts"
  | "buildQueueEnabled"
  | "keepGoing"
  | "budgetUsd"
  | "autoReview"
  | "reviewPlans"
  | "canDelegate"
  | "ending"
  | "host"
  | "cpuMhz"
  | "memoryMb"
  | "constraints";

export type Draft = Partial<Record<Field, string>>;
export type Body = Omit<Schemas["NewSession"], "prompt" | "repoPath"> & {
  prompt: string;
  repoPath: string;
};

/** Leave out the choices that this provider would refuse, such as those made for another. */
export function fitted(draft: Draft, provider: Provider | undefined): Draft {
  const needs: [Field, Feature, boolean][] = [
    ["sandboxProfile", "sandbox", draft.sandboxProfile !== "trusted"],
    ["buildQueueEnabled", "buildQueue", draft.buildQueueEnabled === "true"],
    ["keepGoing", "buildQueue", true],
    ["reviewPlans", "planReview", draft.reviewPlans === "true"],
    ["canDelegate", "lead", true],
    ["budgetUsd", "usage", true],
    ["host", "nodes", true],
    ["work", "takeover", draft.work === "conversation"],
  ];
  const kept = { ...draft };
  for (const [field, feature, isAsked] of needs) {
    if (isAsked && !offers(provider, feature)) delete kept[field];
  }
  if (!effortsOf(provider)[draft.effort ?? ""]) delete kept.effort;
  if (!modesOf(provider)[draft.permissionMode ?? ""]) delete kept.permissionMode;
  return kept;
}

export function bodyOf(draft: Draft, repoPath: string, hasCluster: boolean): Body {
  const {
    prompt = "",
    allowedHosts = "",
    buildQueueEnabled,
    keepGoing,
    budgetUsd,
    autoReview,
    reviewPlans,
    canDelegate,
    ending,
    host,
    cpuMhz,
    memoryMb,
    constraints = "",
    work,
    fromBranch,
    fromPr,
    conversationId,
    withChanges,
    ...texts
  } = draft;
  const given = Object.entries(texts).map(([key, value]) => [key, value.trim() || undefined]);
  const choice = (value?: string) => (value ? value === "true" : undefined);
  const hosts = allowedHosts.split(/[\s,]+/).filter(Boolean);
  const rules = constraints
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
  const onNode = {
    cpuMhz: cpuMhz ? Number(cpuMhz) : undefined,
    memoryMb: memoryMb ? Number(memoryMb) : undefined,
    constraints: rules.length ? rules : undefined,
  };
  return {
    ...Object.fromEntries(given),
    ...(hasCluster && host && { host, ...(host === "nomad" && onNode) }),
    ...workOf({ work, fromBranch, fromPr, conversationId, withChanges }),
    repoPath,
    prompt,
    allowedHosts: texts.sandboxProfile === "autonomous" ? hosts : undefined,
    buildQueueEnabled: choice(buildQueueEnabled),
    keepGoing: choice(keepGoing),
    autoReview: choice(autoReview),
    reviewPlans: choice(reviewPlans),
    canDelegate: choice(canDelegate),
    autoLand: ending === "land" || undefined,
    autoPr: ending === "pr" || undefined,
    budgetUsd: budgetUsd ? Number(budgetUsd) : undefined,
  };
}
