import type { Signal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { api, call } from "../api/client";
import type { Feature } from "../api/types";
import { useHosts } from "../hosts/useHosts";
import { KeyHint, MOD } from "../keys/Keys";
import { submitOnModEnter } from "../keys/keyboard";
import { useEffectiveConfig } from "../settings/useEffectiveConfig";
import { SetupHint } from "../setup/SetupHint";
import { useTitle } from "../shell/title";
import { isPhone } from "../state/device";
import { offers, USUAL_PROVIDER, useProviders } from "../state/providers";
import { visible } from "../text/visible";
import { Check } from "../ui/Check";
import { focusOnMount, useAction, useDebounced, useFetched } from "../ui/hooks";
import { Problem, Sentence } from "../ui/parts";
import { LITERAL, Select, YES_OR_NO } from "../ui/Select";
import { Suggestions } from "../ui/Suggestions";
import { type AttemptDraft, AttemptFields } from "./AttemptFields";
import { type Body, bodyOf, type Draft, type Field, fitted } from "./draft";
import { ExistingWork, workOf } from "./ExistingWork";
import { effortsOf, modesOf, ProviderNotes, providerOptions } from "./ProviderChoice";
import { SandboxChoice } from "./SandboxChoice";
import { StartWarnings } from "./StartWarnings";

const MAX_RECENT = 6;
const ENDINGS = { land: "Land if the tests pass", pr: "Open a pull request" };

interface Props {
  title: string;
  draft: Signal<Draft>;
  /** Given if the task can be run several times. */
  attempts?: Signal<AttemptDraft[]>;
  /** The task runs again and again, each time from its base branch. */
  repeats?: boolean;
  promptLabel: string;
  promptHint: string;
  submitLabel: string;
  /** The label for the default host. */
  defaultHostLabel: string;
  submit(body: Body): Promise<void>;
  onCancel?(): void;
  /** More fields, shown under the prompt. */
  children?: ComponentChildren;
}

/** The form for a new agent or backlog task. The draft is kept until it has been submitted. */
export function AgentForm({
  title,
  draft,
  attempts,
  repeats,
  promptLabel,
  promptHint,
  submitLabel,
  defaultHostLabel,
  submit,
  onCancel,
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
  const providers = useProviders();
  const inRepo = useEffectiveConfig(repo).data;
  const named = (name: unknown) => providers.find((each) => each.name === name);
  const repoProvider = named(inRepo?.agent?.value ?? USUAL_PROVIDER);
  const provider = draft.value.agentProvider ? named(draft.value.agentProvider) : repoProvider;
  const values = fitted(draft.value, provider);
  const has = (feature: Feature) => offers(provider, feature);
  const clis = providerOptions(providers);
  // One that a draft has chosen stays in the list, even if it is no longer installed.
  if (values.agentProvider) clis[values.agentProvider] ??= visible(values.agentProvider);
  const [efforts, modes] = [effortsOf(provider), modesOf(provider)];
  const hasCluster = useHosts().length > 0 && has("nodes");
  const autonomous = values.sandboxProfile === "autonomous";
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
    value: values[field] ?? "",
    onInput: (event: Event) => change({ [field]: (event.target as HTMLInputElement).value }),
  });

  // If the repo turns on what the provider lacks, the field stays, so that it can be turned off.
  const switchFor = (label: string, field: "buildQueueEnabled" | "reviewPlans", needs: Feature) =>
    (has(needs) || inRepo?.[field]?.value === true) && (
      <Select label={label} options={has(needs) ? YES_OR_NO : { false: "No" }} {...bind(field)} />
    );

  async function send() {
    const { agentProvider = "", model = "", effort = "" } = draft.value;
    const repoPath = typed.trim();
    await submit(bodyOf(fitted(draft.value, provider), repoPath, hasCluster));
    // Reset the sandbox and the mode, so that a permissive one is never carried over unnoticed.
    draft.value = { repoPath, agentProvider, model, effort };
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
          {!repeats && (
            <div class="stack whole">
              <ExistingWork
                localBranches={branches?.branches ?? []}
                repo={repo}
                draft={values}
                hasConversations={has("takeover")}
                change={change}
                bind={bind}
              />
            </div>
          )}
          <label class="field half">
            {hasOwnBase ? "Base branch" : "Start from branch"}
            <input
              list="branches"
              placeholder={
                hasOwnBase
                  ? "The work's own"
                  : (values.work !== "conversation" && branches?.current) || "The current one"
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
        {!hasOwnBase && !repeats && (
          <StartWarnings
            repo={typed.trim()}
            base={draft.value.baseBranch?.trim() ?? ""}
            withChanges={Boolean(workOf(values).withChanges)}
          />
        )}
        {branches && repo === typed.trim() && <SetupHint repo={branches.path} />}
        {Object.keys(clis).some((name) => name !== repoProvider?.name) && (
          <Select
            label="Agent CLI"
            options={{
              "": repoProvider ? `Default (${visible(repoProvider.title)})` : "Default",
              ...clis,
            }}
            value={values.agentProvider ?? ""}
            onInput={({ target }) =>
              change({ agentProvider: (target as HTMLSelectElement).value, model: "" })
            }
          />
        )}
        <ProviderNotes providers={providers} used={provider} />
        <div class="field-grid">
          <label class="field">
            Model
            <input list="models" placeholder="Default" {...LITERAL} {...bind("model")} />
          </label>
          {Object.keys(efforts).length > 0 && (
            <Select label="Effort" {...bind("effort")} options={efforts} />
          )}
          {!autonomous && Object.keys(modes).length > 0 && (
            <Select label="Permission mode" {...bind("permissionMode")} options={modes} />
          )}
          {values.permissionMode && provider && (
            <p class="muted whole">
              <Sentence text={provider.modes[values.permissionMode] ?? ""} />
            </p>
          )}
        </div>
        {attempts && <AttemptFields attempts={attempts} providers={providers} shared={provider} />}
        <div class="field-grid pairs">
          {switchFor("Approve its steps first", "buildQueueEnabled", "buildQueue")}
          {has("buildQueue") && (
            <Select label="Keep going if it stops" options={YES_OR_NO} {...bind("keepGoing")} />
          )}
          {has("usage") && (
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
          )}
          {switchFor("Review its plans", "reviewPlans", "planReview")}
          <Select label="Review its work" options={YES_OR_NO} {...bind("autoReview")} />
          {!attempts?.value.length && (
            <Select
              label="When it finishes"
              options={{ "": "Wait for you", ...ENDINGS }}
              {...bind("ending")}
            />
          )}
        </div>
        {has("lead") && (
          <Check
            label="Make it a lead, which can split its work into backlog tasks"
            checked={values.canDelegate === "true"}
            onChange={(on) => change({ canDelegate: on ? "true" : "" })}
          />
        )}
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
          canConfine={has("sandbox")}
          chosen={values.sandboxProfile ?? ""}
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
        <Problem text={problem} reveal />
        <div class="actions">
          <button type="submit" class="primary" disabled={busy}>
            {submitLabel} <KeyHint keys={`${MOD} Enter`} />
          </button>
          {onCancel && (
            <button type="button" class="quiet" onClick={onCancel}>
              Cancel
            </button>
          )}
        </div>
        <Suggestions id="repos" values={recent.map(({ path }) => path)} />
        <Suggestions id="branches" values={branches?.branches ?? []} />
        <Suggestions id="models" values={provider?.models ?? []} />
      </form>
    </div>
  );
}
