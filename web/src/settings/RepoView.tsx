import { useEffect, useState } from "preact/hooks";
import { Link } from "wouter-preact";
import { api, call } from "../api/client";
import type { Schemas } from "../api/types";
import { submitOnModEnter } from "../keys/keyboard";
import { useTitle } from "../shell/title";
import { Intake } from "../shipping/Intake";
import { METHODS } from "../shipping/MethodChoice";
import { draftOf } from "../state/drafts";
import { repoName, unarchived } from "../state/sessions";
import { changesPath } from "../state/shipping";
import { visible } from "../text/visible";
import { useAction, useDebounced, useFetched } from "../ui/hooks";
import { useListQuery } from "../ui/ListTools";
import { Problem } from "../ui/parts";
import { LITERAL, Select, YES_OR_NO } from "../ui/Select";
import { toast } from "../ui/toasts";
import { Unsaved } from "../ui/Unsaved";

type Config = Schemas["RepoConfig"];

const flag = (typed: string) => typed === "true";
const list = (typed: string) => typed.split(/[\s,]+/).filter(Boolean);
const READERS = {
  test: String,
  testTimeoutS: Number,
  landMethod: String,
  landPush: flag,
  autoReview: flag,
  reviewPlans: flag,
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
        <Problem text={problem} />
        {data && <Form key={repo} repo={repo} fetched={data} />}
      </div>
    </div>
  );
}

function Form({ repo, fetched }: { repo: string; fetched: Config }) {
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
    value: edits[field] ?? [saved[field] ?? ""].flat().join(", "),
    onInput: ({ target }: Event) =>
      setEdits({ ...draft.value, [field]: (target as HTMLInputElement).value }),
  });
  const text = (label: string, field: Field, placeholder: string, className = "") => (
    <label class={`field ${className}`}>
      {label}
      <input placeholder={placeholder} {...LITERAL} {...bind(field)} />
    </label>
  );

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
        <h2>Landing</h2>
        <div class="field-grid">
          {text("Test command", "test", "From .shepherd.toml, or none", "whole")}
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
          </label>
          <Select label="Method" options={METHODS} {...bind("landMethod")} />
          <Select label="Push after landing" options={YES_OR_NO} {...bind("landPush")} />
        </div>
      </section>
      <section class="stack">
        <h2>Reviewer</h2>
        <p class="muted">A second, read-only run of Claude Code. Each review costs tokens.</p>
        <div class="field-grid">
          <Select
            label="Review new agents' finished work"
            options={YES_OR_NO}
            {...bind("autoReview")}
          />
          <Select label="Review new agents' plans" options={YES_OR_NO} {...bind("reviewPlans")} />
          {text("Reviewer's model", "reviewModel", "Default")}
        </div>
        <Unreviewed repo={repo} saved={saved} />
      </section>
      <section class="stack">
        <h2>Pull requests and issues</h2>
        <div class="field-grid">
          {text("Remote", "remote", "origin")}
          <Select label="Forge" options={{ github: "GitHub", gitea: "Gitea" }} {...bind("forge")} />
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
