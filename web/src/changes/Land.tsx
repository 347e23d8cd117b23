// The dialog that previews a landing of the displayed snapshot, and requests it.
import { useRef } from "preact/hooks";
import { Link } from "wouter-preact";
import { api, call, withId } from "../api/client";
import type { Schemas, Session } from "../api/types";
import { repoSettingsPath } from "../settings/Repos";
import { SetupHint } from "../setup/SetupHint";
import { MethodChoice } from "../shipping/MethodChoice";
import { baseName } from "../text/format";
import { LongText } from "../text/LongText";
import { visible } from "../text/visible";
import { Check } from "../ui/Check";
import { FormDialog } from "../ui/FormDialog";
import { useFetched, useOnReturn } from "../ui/hooks";
import { Warnings } from "../ui/parts";
import { Select } from "../ui/Select";
import { type DialogProps, useOtherBranch, warningsFor } from "./dialogs";
import { useLandDraft } from "./useLandDraft";

type Preview = Schemas["LandingPreview"];

/** The checkout's current branch comes first, and the sessions' branches come last. */
function inMenuOrder({ branches, current }: Schemas["Branches"]) {
  const rank = (name: string) => (name === current ? 0 : /^shepherd[/-]/.test(name) ? 2 : 1);
  return branches.toSorted((a, b) => rank(a) - rank(b));
}

/** `targets` lists the branches to choose from, if the session's base is not a local branch. */
function useTargets({ repoPath, baseBranch, branch }: Session) {
  const repo = repoPath ?? "";
  const { data, problem, reload } = useFetched(repo, () =>
    call(api.GET("/api/repos/branches", { params: { query: { repo } } })),
  );
  useOnReturn(reload);
  const lacksBase = data && !data.branches.includes(baseBranch ?? "");
  const targets = lacksBase ? inMenuOrder(data).filter((name) => name !== branch) : undefined;
  return { targets, loading: !data && !problem };
}

/** The last preview stays while the next one loads, so that the dialog does not jump. */
function usePreview({ id }: Session, body: Schemas["NewLanding"]) {
  const { data, problem, reload } = useFetched(JSON.stringify([id, body]), () =>
    call(api.POST("/api/sessions/{id}/land/preview", { ...withId(id), body })),
  );
  useOnReturn(reload);
  const loading = !data && !problem;
  const last = useRef(data);
  if (!loading) last.current = data;
  return { preview: last.current, problem, loading };
}

export function Land({ session, diff, onClose }: DialogProps) {
  const { message, method, sendBack, edit, ...draft } = useLandDraft(session);
  const { fromBranch, field } = useOtherBranch(session);
  const { targets, loading: findsTargets } = useTargets(session);
  const onto = targets?.find((name) => name === draft.onto);
  const { preview, problem, loading } = usePreview(session, { head: diff.head, method, onto });
  const target = targets ? onto : session.baseBranch;
  const repo = session.repoPath ?? "";
  // The note on another branch is shown beside its confirmation.
  const warnings = preview?.warnings.filter((text) => text !== session.branchNote) ?? [];

  async function land() {
    const own = message?.trim() || undefined;
    const body = { head: diff.head, method, onto, message: own, sendBack, fromBranch };
    const landing = await call(
      api.POST("/api/sessions/{id}/land", { ...withId(session.id), body }),
    );
    edit({ requestedAt: landing.createdAt });
  }

  return (
    <FormDialog
      title={`Land on ${visible(baseName(target ?? "a branch"))}`}
      submitLabel="Land"
      submit={land}
      onClose={onClose}
      loading={loading || findsTargets}
      problem={target && !findsTargets ? problem : undefined}
    >
      {targets && (
        <>
          <p class="muted">
            This agent's base, <code>{visible(baseName(session.baseBranch ?? ""))}</code>, is not a
            local branch. The branch that you choose becomes its base.
          </p>
          <Select
            required
            label="Target branch"
            options={{
              "": targets.length ? "Choose a branch" : "Create a branch in the repo first",
              ...Object.fromEntries(targets.map((name) => [name, visible(name)])),
            }}
            value={onto ?? ""}
            onInput={(event) => edit({ onto: (event.target as HTMLSelectElement).value })}
          />
        </>
      )}
      {preview ? (
        <WhatRuns preview={preview} />
      ) : (
        loading && <p class="muted">Checking what would land…</p>
      )}
      <Warnings texts={[...warningsFor(session), ...warnings]} />
      {!preview?.test && <SetupHint repo={repo} />}
      {field}
      <label class="field">
        Commit message
        <textarea
          rows={5}
          placeholder={preview?.message ?? "From the agent's work"}
          value={message ?? preview?.message ?? ""}
          onInput={(event) => edit({ message: event.currentTarget.value })}
          onBlur={() => message?.trim() === "" && edit({ message: undefined })}
        />
      </label>
      <MethodChoice method={method} onChoose={(method) => edit({ method })} />
      <Check
        label="Send a conflict or a failing test back to the agent, and land its fix"
        checked={sendBack}
        onChange={(sendBack) => edit({ sendBack })}
      />
      <p>
        <Link href={repoSettingsPath(repo)}>The repo's test command and defaults</Link>
      </p>
    </FormDialog>
  );
}

function WhatRuns({ preview: { method, test, hooks, pushTo } }: { preview: Preview }) {
  const sentences = [
    `All of this snapshot lands ${method === "squash" ? "as one commit" : "with a merge commit"}.`,
    hooks.length > 0 && `These git hooks run: ${hooks.join(", ")}.`,
    pushTo && `The branch is then pushed to ${pushTo}.`,
    test && "Nothing lands unless this test command passes in a scratch checkout:",
  ];
  return (
    <>
      <p class="muted">{visible(sentences.filter(Boolean).join(" "))}</p>
      {test && <LongText text={test} warn />}
    </>
  );
}
