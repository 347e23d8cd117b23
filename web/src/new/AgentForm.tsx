import type { Signal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { api, call } from "../api/client";
import type { Schemas } from "../api/types";
import { useHosts } from "../hosts/useHosts";
import { KeyHint, MOD } from "../keys/Keys";
import { submitOnModEnter } from "../keys/keyboard";
import { SetupHint } from "../setup/SetupHint";
import { useTitle } from "../shell/title";
import { isPhone } from "../state/device";
import { visible } from "../text/visible";
import { focusOnMount, useAction, useDebounced, useFetched } from "../ui/hooks";
import { Problem } from "../ui/parts";
import { LITERAL, Select, YES_OR_NO } from "../ui/Select";
import { EFFORTS, MODELS, PERMISSION_MODES } from "./choices";
import { ExistingWork, type WorkField, workOf } from "./ExistingWork";
import { SandboxChoice } from "./SandboxChoice";
import { StartWarnings } from "./StartWarnings";

type Field =
  | WorkField
  | "repoPath"
  | "baseBranch"
  | "prompt"
  | "name"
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
  | "ending"
  | "host"
  | "cpuMhz"
  | "memoryMb"
  | "constraints";

const MAX_RECENT = 6;
const ENDINGS = { land: "Land if the tests pass", pr: "Open a pull request" };

export type Draft = Partial<Record<Field, string>>;
type Body = Omit<Schemas["NewSession"], "prompt" | "repoPath"> & {
  prompt: string;
  repoPath: string;
};

interface Props {
  title: string;
  draft: Signal<Draft>;
  promptLabel: string;
  promptHint: string;
  submitLabel: string;
  /** The label for the default host. */
  defaultHostLabel: string;
  submit(body: Body): Promise<void>;
  /** More fields, shown under the prompt. */
  children?: ComponentChildren;
}

function bodyOf(draft: Draft, repoPath: string, hasCluster: boolean): Body {
  const {
    prompt = "",
    allowedHosts = "",
    buildQueueEnabled,
    keepGoing,
    budgetUsd,
    autoReview,
    reviewPlans,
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
    autoLand: ending === "land" || undefined,
    autoPr: ending === "pr" || undefined,
    budgetUsd: budgetUsd ? Number(budgetUsd) : undefined,
  };
}

/** The form for a new agent or backlog task. The draft is kept until it has been submitted. */
export function AgentForm({
  title,
  draft,
  promptLabel,
  promptHint,
  submitLabel,
  defaultHostLabel,
  submit,
  children,
}: Props) {
  useTitle(title);
  const { run, busy, problem } = useAction();
  const recent = useFetched("repos", () => call(api.GET("/api/repos"))).data ?? [];
  const typed = draft.value.repoPath ?? recent[0]?.path ?? "";
  const repo = useDebounced(typed.trim(), 250);
  const branches = useFetched(repo, async () =>
    repo ? call(api.GET("/api/repos/branches", { params: { query: { repo } } })) : undefined,
  ).data;
  const hasCluster = useHosts().length > 0;
  const autonomous = draft.value.sandboxProfile === "autonomous";
  const hasOwnBase = draft.value.work === "branch" || draft.value.work === "pr";

  function change(fields: Draft) {
    draft.value = { ...draft.value, ...fields };
  }

  // A draft keeps the repo that was suggested for it, even if another becomes the most recent.
  const needsRepo = Object.keys(draft.value).length > 0 && draft.value.repoPath === undefined;
  useLayoutEffect(() => {
    if (needsRepo && typed) change({ repoPath: typed });
  }, [needsRepo, typed]);

  const chooseRepo = (repoPath: string) => change({ repoPath, baseBranch: "", conversationId: "" });

  const bind = (field: Field) => ({
    value: draft.value[field] ?? "",
    onInput: (event: Event) => change({ [field]: (event.target as HTMLInputElement).value }),
  });

  async function send() {
    const { model = "", effort = "" } = draft.value;
    const repoPath = typed.trim();
    await submit(bodyOf(draft.value, repoPath, hasCluster));
    // Reset the sandbox and the mode, so that a permissive one is never carried over unnoticed.
    draft.value = { repoPath, model, effort };
  }

  return (
    <div class="page">
      <form
        class="stack narrow"
        onSubmit={(event) => {
          event.preventDefault();
          void run(send);
        }}
        onKeyDown={submitOnModEnter}
      >
        <h1>{title}</h1>
        <label class="field">
          {promptLabel}
          <textarea
            ref={isPhone.value ? undefined : focusOnMount}
            rows={5}
            placeholder={promptHint}
            {...bind("prompt")}
          />
        </label>
        {children}
        <div class="field-grid">
          <label class="field whole">
            Repo
            <input
              required
              list="repos"
              placeholder="Its path on the server"
              {...LITERAL}
              value={typed}
              onInput={(event) => chooseRepo(event.currentTarget.value)}
            />
          </label>
          {recent.length > 0 && (
            <div class="row wrap recent whole">
              <span class="muted">Recent</span>
              {recent.slice(0, MAX_RECENT).map(({ path, name }) => (
                <button
                  type="button"
                  key={path}
                  class="quiet"
                  title={path}
                  aria-pressed={path === typed}
                  onClick={() => chooseRepo(path)}
                >
                  {visible(name)}
                </button>
              ))}
            </div>
          )}
          <div class="stack whole">
            <ExistingWork
              localBranches={branches?.branches ?? []}
              repo={repo}
              draft={draft.value}
              change={change}
              bind={bind}
            />
          </div>
          <label class="field half">
            {hasOwnBase ? "Base branch" : "Start from branch"}
            <input
              list="branches"
              placeholder={
                hasOwnBase
                  ? "The work's own"
                  : (draft.value.work !== "conversation" && branches?.current) || "The current one"
              }
              {...LITERAL}
              {...bind("baseBranch")}
            />
          </label>
          <label class="field half">
            Name
            <input placeholder="From the prompt" {...LITERAL} {...bind("name")} />
          </label>
        </div>
        {!hasOwnBase && (
          <StartWarnings
            repo={typed.trim()}
            base={draft.value.baseBranch?.trim() ?? ""}
            withChanges={Boolean(workOf(draft.value).withChanges)}
          />
        )}
        {branches && repo === typed.trim() && <SetupHint repo={branches.path} />}
        <div class="field-grid">
          <label class="field">
            Model
            <input list="models" placeholder="Default" {...LITERAL} {...bind("model")} />
          </label>
          <Select label="Effort" {...bind("effort")} options={EFFORTS} />
          {!autonomous && (
            <Select
              label="Permission mode"
              {...bind("permissionMode")}
              options={PERMISSION_MODES}
            />
          )}
        </div>
        <div class="field-grid">
          <Select
            label="Approve its steps first"
            options={YES_OR_NO}
            {...bind("buildQueueEnabled")}
          />
          <Select label="Keep going if it stops" options={YES_OR_NO} {...bind("keepGoing")} />
          <label class="field">
            Budget in dollars
            <input
              type="number"
              min="0.01"
              step="any"
              placeholder="Default"
              {...bind("budgetUsd")}
            />
          </label>
        </div>
        <div class="field-grid">
          <Select label="Review its plans" options={YES_OR_NO} {...bind("reviewPlans")} />
          <Select label="Review its work" options={YES_OR_NO} {...bind("autoReview")} />
          <Select
            label="When it finishes"
            options={{ "": "Wait for you", ...ENDINGS }}
            {...bind("ending")}
          />
        </div>
        {hasCluster && (
          <div class="field-grid">
            <Select
              label="Host"
              options={{ "": defaultHostLabel, local: "This machine", nomad: "The cluster" }}
              {...bind("host")}
            />
            {draft.value.host === "nomad" && (
              <>
                <label class="field">
                  CPU in MHz
                  <input type="number" min="1" placeholder="Default" {...bind("cpuMhz")} />
                </label>
                <label class="field">
                  Memory in MB
                  <input type="number" min="1" placeholder="Default" {...bind("memoryMb")} />
                </label>
                <label class="field whole">
                  Constraints, one on each line
                  <textarea
                    rows={2}
                    placeholder="meta.gpu = true"
                    {...LITERAL}
                    {...bind("constraints")}
                  />
                </label>
              </>
            )}
          </div>
        )}
        <SandboxChoice
          repo={branches?.path}
          mayBeForeign={hasOwnBase}
          chosen={draft.value.sandboxProfile ?? ""}
          onChoose={(sandboxProfile) =>
            change(
              sandboxProfile === "autonomous"
                ? { sandboxProfile, permissionMode: "" }
                : { sandboxProfile },
            )
          }
        />
        {autonomous && (
          <label class="field">
            More hosts that it may reach
            <input
              placeholder="example.org, example.com:8443"
              {...LITERAL}
              {...bind("allowedHosts")}
            />
          </label>
        )}
        <Problem text={problem} />
        <div class="actions">
          <button type="submit" class="primary" disabled={busy}>
            {submitLabel} <KeyHint keys={`${MOD} Enter`} />
          </button>
        </div>
        <Suggestions id="repos" values={recent.map(({ path }) => path)} />
        <Suggestions id="branches" values={branches?.branches ?? []} />
        <Suggestions id="models" values={MODELS} />
      </form>
    </div>
  );
}

function Suggestions({ id, values }: { id: string; values: string[] }) {
  return (
    <datalist id={id}>
      {values.map((value) => (
        <option key={value} value={value} />
      ))}
    </datalist>
  );
}
