import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { Link } from "wouter-preact";
import { api, call } from "../api/client";
import type { Schemas } from "../api/types";
import { submitOnModEnter } from "../keys/keyboard";
import { effortsOf, modesOf, ProviderNotes, providerOptions } from "../new/ProviderChoice";
import { RepoSetup } from "../setup/RepoSetup";
import { useTitle } from "../shell/title";
import { Intake } from "../shipping/Intake";
import { METHODS } from "../shipping/MethodChoice";
import { draftOf } from "../state/drafts";
import { offers, USUAL_PROVIDER, useProviders } from "../state/providers";
import { repoName, unarchived } from "../state/sessions";
import { changesPath } from "../state/shipping";
import { visible } from "../text/visible";
import { useAction, useDebounced, useFetched } from "../ui/hooks";
import { useListQuery } from "../ui/ListTools";
import { Problem } from "../ui/parts";
import { LITERAL, Select, YES_OR_NO } from "../ui/Select";
import { Suggestions } from "../ui/Suggestions";
import { toast } from "../ui/toasts";
import { Unsaved } from "../ui/Unsaved";
import { InEffect, isTable, OtherValues, ServiceTable } from "./InEffect";
import { type EffectiveConfig, lacksSetup, useEffectiveConfig } from "./useEffectiveConfig";
import { WarmWorkspaces } from "./WarmWorkspaces";
import "../styles/shipping.css";
import "../styles/repo-settings.css";

type Config = Schemas["RepoConfig"];

const flag = (typed: string) => typed === "true";
const list = (typed: string) => typed.split(/[\s,]+/).filter(Boolean);
// A glob may hold spaces. One with braces stays whole, so that the server can say what is wrong.
const globs = (typed: string) => typed.split(/,(?![^{]*\})/);
const READERS = {
  agent: String,
  model: String,
  effort: String,
  permissionMode: String,
  setup: String,
  test: String,
  run: String,
  teardown: String,
  testTimeoutS: Number,
  warmWorkspaces: Number,
  landMethod: String,
  landPush: flag,
  landBatch: Number,
  testPaths: globs,
  autoVerify: flag,
  requireProof: flag,
  trialMerges: flag,
  maxTestRuns: Number,
  prEvidence: flag,
  allowedHosts: list,
  autoReview: flag,
  reviewPlans: flag,
  reviewAgent: String,
  reviewModel: String,
  remote: String,
  forge: String,
  intakeLabel: String,
  intakeAuthors: list,
} satisfies { [Key in keyof Config]: (typed: string) => unknown };
type Field = keyof typeof READERS;

const NO_EDITS: Partial<Record<Field, string>> = {};
const MAX_NAMED = 10;

export function RepoView() {
  const { params, set } = useListQuery();
  const typed = params.get("repo") ?? "";
  const repo = useDebounced(typed.trim(), 250);
  const { data, problem } = useFetched(repo, async () =>
    repo ? call(api.GET("/api/repo-config", { params: { query: { repo } } })) : undefined,
  );
  const effective = useEffectiveConfig(repo);
  const title = data ? `Settings of ${visible(repoName(repo))}` : "Settings of a repo";
  useTitle(title);
  return (
    <div class="page">
      <div class="narrow settings stack">
        <h1>{title}</h1>
        <label class="field">
          Repo
          <input
            placeholder="Its path on the server"
            {...LITERAL}
            value={typed}
            onInput={(event) => set("repo", event.currentTarget.value)}
          />
        </label>
        <Problem text={problem ?? effective.problem} />
        {lacksSetup(effective.data) && <RepoSetup key={`set-up ${repo}`} repo={repo} />}
        {data && (effective.data || effective.problem) && (
          <Form
            key={repo}
            repo={repo}
            fetched={data}
            effective={effective.data}
            onSaved={effective.reload}
          />
        )}
      </div>
    </div>
  );
}

interface FormProps {
  repo: string;
  fetched: Config;
  effective: EffectiveConfig | undefined;
  onSaved(): void;
}

function Form({ repo, fetched, effective, onSaved }: FormProps) {
  const [saved, setSaved] = useState(fetched);
  useEffect(() => setSaved(fetched), [fetched]);
  const draft = draftOf(`repo:${repo}`, NO_EDITS);
  const edits = draft.value;
  function setEdits(next: typeof edits) {
    draft.value = Object.keys(next).length > 0 ? next : NO_EDITS;
  }
  const [saves, setSaves] = useState(0);
  const { run, busy, problem } = useAction();
  const bind = (field: Field) => ({
    "aria-describedby": `in-effect-${field}`,
    value: edits[field] ?? [saved[field] ?? ""].flat().join(", "),
    onInput: ({ target }: Event) =>
      setEdits({ ...draft.value, [field]: (target as HTMLInputElement).value }),
  });
  const described = (field: Field, control: ComponentChildren, className?: string) => (
    <div class={className}>
      {control}
      <InEffect id={`in-effect-${field}`} row={effective?.[field]} />
    </div>
  );
  const text = (label: string, field: Field, placeholder: string, className?: string) =>
    described(
      field,
      <label class="field">
        {label}
        <input
          placeholder={placeholder}
          list={`suggested-${field}`}
          {...LITERAL}
          {...bind(field)}
        />
      </label>,
      className,
    );
  const wholeNumber = (label: string, field: Field, max: number) =>
    described(
      field,
      <label class="field">
        {label}
        <input type="number" min="1" max={max} placeholder="Default" {...bind(field)} />
      </label>,
    );
  // A value that is set already stays in the list, even if it is no longer offered.
  function choice(label: string, field: Field, offered: Record<string, string>) {
    const { value } = bind(field);
    const options = value && !offered[value] ? { ...offered, [value]: visible(value) } : offered;
    if (Object.keys(options).length === 0) return null;
    return described(field, <Select label={label} options={options} {...bind(field)} />);
  }

  const providers = useProviders();
  function providerIn(field: "agent" | "reviewAgent", otherwise: string | undefined) {
    const inherited =
      effective?.[field]?.source === "yours" ? undefined : effective?.[field]?.value;
    return providers.find(({ name }) => name === (bind(field).value || inherited || otherwise));
  }
  const provider = providerIn("agent", USUAL_PROVIDER);
  const reviewers = providers.filter((each) => offers(each, "review"));
  const reviewer = providerIn(
    "reviewAgent",
    offers(provider, "review") ? provider?.name : USUAL_PROVIDER,
  );

  const services = saved.run ?? effective?.run?.value;

  async function save() {
    const params = { query: { repo } };
    const changed = Object.entries(edits).map(([field, typed]) => [
      field,
      typed.trim() ? READERS[field as Field](typed.trim()) : null,
    ]);
    const body = Object.fromEntries(changed);
    setSaved(await call(api.PATCH("/api/repo-config", { params, body })));
    // Clear the saved edits, or the next save would write them over a later change. Keep whatever
    // was typed during the save.
    const isUnsaved = ([field, typed]: [string, string]) => typed !== edits[field as Field];
    setEdits(Object.fromEntries(Object.entries(draft.value).filter(isUnsaved)));
    toast({ text: "Saved." });
    setSaves(saves + 1);
    onSaved();
  }

  return (
    <form
      onKeyDown={submitOnModEnter}
      onSubmit={(event) => {
        event.preventDefault();
        void run(save);
      }}
    >
      <section class="stack">
        <h2>Commands and landing</h2>
        <p class="muted">
          What you save here is your own value, which wins over the repo's .shepherd.toml.
        </p>
        <div class="field-grid">
          {text("Setup command", "setup", "From .shepherd.toml, or none", "whole")}
          {text("Test command", "test", "From .shepherd.toml, or none", "whole")}
          {described(
            "testTimeoutS",
            <label class="field">
              Time limit in seconds
              <input
                type="number"
                min="0.1"
                max="86400"
                step="any"
                placeholder="Default"
                {...bind("testTimeoutS")}
              />
            </label>,
          )}
          {choice("Method", "landMethod", METHODS)}
          {choice("Push after landing", "landPush", YES_OR_NO)}
        </div>
      </section>
      <section class="stack">
        <h2>Verification</h2>
        <p class="muted">
          Shepherd can run the tests with and without each change, and on all finished work
          together. Allow several runs at once only if they share no port or database.
        </p>
        <div class="field-grid">
          {text(
            "Files that are tests",
            "testPaths",
            "Globs as in .gitignore, with commas",
            "whole",
          )}
          {choice("Verify at each finish", "autoVerify", YES_OR_NO)}
          {choice("Trial merges", "trialMerges", YES_OR_NO)}
          {choice("Auto-land needs proof", "requireProof", YES_OR_NO)}
          {wholeNumber("Test runs at once", "maxTestRuns", 1000)}
          {wholeNumber("Landings in a batch", "landBatch", 100)}
          {choice("Evidence in pull requests", "prEvidence", YES_OR_NO)}
        </div>
      </section>
      <section class="stack">
        <h2>New agents</h2>
        <div class="field-grid">
          {choice("Agent CLI", "agent", providerOptions(providers))}
          {text("Default model", "model", "The CLI's own")}
          {choice("Effort", "effort", effortsOf(provider))}
          {choice("Permission mode", "permissionMode", modesOf(provider))}
        </div>
        <Suggestions id="suggested-model" values={provider?.models ?? []} />
        <ProviderNotes providers={providers} used={provider} />
      </section>
      <section class="stack">
        <h2>Warm workspaces</h2>
        <p class="muted">
          Shepherd runs the setup command in these ahead of time, so that a new agent starts at
          once. With one or more, landings also reuse what that command has made.
        </p>
        {described(
          "warmWorkspaces",
          <label class="field">
            Workspaces to keep ready
            <input
              type="number"
              min="0"
              max="20"
              placeholder="Default"
              {...bind("warmWorkspaces")}
            />
          </label>,
        )}
        <WarmWorkspaces repo={repo} isOn={Boolean(effective?.warmWorkspaces?.value)} />
      </section>
      <section class="stack">
        <h2>Services</h2>
        <p class="muted">
          The run command starts a dev server in a workspace, on the port in <code>$PORT</code>. The
          teardown command runs before each archive.
        </p>
        {isTable(services) ? (
          <ServiceTable services={services} isYours={Boolean(saved.run)} />
        ) : (
          text("Run command", "run", "From .shepherd.toml, or none")
        )}
        {text("Teardown command", "teardown", "From .shepherd.toml, or none")}
      </section>
      <section class="stack">
        <h2>Sandbox</h2>
        <p class="muted">
          New autonomous agents and their set-up may reach these hosts without asking, such as the
          registry that the repo's dependencies come from.
        </p>
        {text("Allowed hosts", "allowedHosts", "example.org, *.example.com, example.net:8443")}
      </section>
      <section class="stack">
        <h2>Reviewer</h2>
        <p class="muted">
          A second, read-only agent, by default of the author's own CLI. Each review costs tokens.
        </p>
        <div class="field-grid">
          {choice("Review new agents' finished work", "autoReview", YES_OR_NO)}
          {choice(
            "Review new agents' plans",
            "reviewPlans",
            offers(provider, "planReview") ? YES_OR_NO : {},
          )}
          {choice("Reviewer's CLI", "reviewAgent", providerOptions(reviewers))}
          {text("Reviewer's model", "reviewModel", "Default")}
        </div>
        <Suggestions id="suggested-reviewModel" values={reviewer?.models ?? []} />
        <Unreviewed repo={repo} saved={saved} />
      </section>
      <section class="stack">
        <h2>Pull requests and issues</h2>
        <div class="field-grid">
          {text("Remote", "remote", "origin")}
          {choice("Forge", "forge", { github: "GitHub", gitea: "Gitea" })}
          {text("Take issues labelled", "intakeLabel", "None")}
          {text("Trusted authors", "intakeAuthors", "Names on the forge, with commas", "whole")}
        </div>
        <Intake key={saves} repo={repo} />
        {Object.keys(edits).length > 0 && <Unsaved onDiscard={() => setEdits({})} />}
        <Problem text={problem} />
        <div class="actions">
          <button type="submit" class="primary" disabled={busy}>
            Save
          </button>
        </div>
      </section>
      {effective && <OtherValues config={effective} except={Object.keys(READERS)} />}
    </form>
  );
}

/** An agent keeps the review settings that it started with, so name those that are left out. */
function Unreviewed({ repo, saved }: { repo: string; saved: Config }) {
  const agents = unarchived.value.filter(
    ({ repoPath, autoReview }) => repoPath === repo && saved.autoReview && !autoReview,
  );
  if (agents.length === 0) return null;
  return (
    <p class="notice">
      These agents started without automatic reviews, so ask the reviewer on their Changes tabs:{" "}
      {agents.slice(0, MAX_NAMED).map((session, n) => (
        <span key={session.id}>
          {n > 0 && ", "}
          <Link href={changesPath(session)}>{visible(session.name)}</Link>
        </span>
      ))}
      {agents.length > MAX_NAMED && ` and ${agents.length - MAX_NAMED} more`}.
    </p>
  );
}
