// The form in which the user edits a proposed set-up, tries it and has it written.
import { useRef } from "preact/hooks";
import { api, call } from "../api/client";
import type { Schemas } from "../api/types";
import { submitOnModEnter } from "../keys/keyboard";
import { draftOf } from "../state/drafts";
import { LongText } from "../text/LongText";
import { hasInvisible, visible } from "../text/visible";
import { useAction } from "../ui/hooks";
import { Problem } from "../ui/parts";
import { LITERAL } from "../ui/Select";
import { toast } from "../ui/toasts";
import { TrialBox } from "./TrialBox";
import type { useTrial } from "./useTrial";

type Values = Schemas["SetupValues"];
/** `run` is absent until the user has edited the proposed one. */
type Texts = Record<keyof Values, string> & { run?: string };

/** What the checkout's files already have is not edited here, since writing only adds to them. */
const textsOf = ({ setup, test, include }: Values, written: Values): Texts => ({
  setup: setup ?? "",
  test: test ?? "",
  include: include.filter((path) => !written.include.includes(path)).join("\n"),
});

function valuesOf(texts: Texts, written: Values): Values {
  const paths = texts.include.split("\n").map((line) => line.trim());
  return {
    setup: written.setup ?? (texts.setup.trim() || null),
    test: written.test ?? (texts.test.trim() || null),
    include: [...new Set([...written.include, ...paths.filter(Boolean)])],
  };
}

const fingerprint = ({ setup, test, include }: Values) =>
  JSON.stringify([setup || "", test || "", include.toSorted()]);

interface Props {
  proposal: Schemas["SetupProposal"];
  trials: ReturnType<typeof useTrial>;
  onWritten(files: string[]): void;
}

export function SetupForm({ proposal, trials, onWritten }: Props) {
  const { repoPath: repo, kinds, written } = proposal;
  const { trial, isRunning } = trials;
  const { run, busy, problem } = useAction();
  const result = useRef<HTMLDivElement>(null);
  const draft = draftOf<Texts | null>(`setup:${repo}`, null);
  const texts = draft.value ?? textsOf(trial?.tried ?? proposal, written);
  const shown = { ...texts, run: texts.run ?? proposal.run ?? "" };
  const values = { ...valuesOf(texts, written), run: (proposal.run && shown.run.trim()) || null };
  const isEdited = fingerprint(values) !== fingerprint(proposal) || values.run !== proposal.run;
  const isEmpty = !(values.setup || values.test || values.run || values.include.length);
  const wasTried = trial && fingerprint(trial.tried) === fingerprint(values);
  const outcome = wasTried ? trial.state : undefined;
  const canAct = !(busy || isRunning || isEmpty);

  async function start() {
    await trials.start(values);
    requestAnimationFrame(() => result.current?.scrollIntoView({ block: "nearest" }));
  }

  async function write() {
    const params = { query: { repo } };
    const { files } = await call(api.POST("/api/repos/setup", { params, body: values }));
    draft.value = null;
    onWritten(files);
  }

  function edit(next: Texts) {
    draft.value = next;
  }

  function reset() {
    edit(textsOf(proposal, written));
    toast({ text: "The proposal is back.", undo: () => edit(texts) });
  }

  const field = (label: string, name: keyof Texts, placeholder: string) => (
    <>
      <label class="field">
        {label}
        <textarea
          rows={3}
          placeholder={placeholder}
          {...LITERAL}
          value={shown[name]}
          onInput={(event) => edit({ ...texts, [name]: event.currentTarget.value })}
        />
      </label>
      {hasInvisible(shown[name]) && <LongText text={shown[name]} warn />}
    </>
  );
  const command = (label: string, name: "setup" | "test", placeholder: string) =>
    written[name] ? (
      <div>
        <p class="muted">{label}. To change it, edit .shepherd.toml.</p>
        <LongText text={written[name]} warn />
      </div>
    ) : (
      field(label, name, placeholder)
    );

  return (
    <form
      class="stack"
      onKeyDown={submitOnModEnter}
      onSubmit={(event) => {
        event.preventDefault();
        if (canAct) void run(start);
      }}
    >
      <p>
        {kinds.length
          ? `Shepherd recognised ${new Intl.ListFormat("en").format(kinds)} in this repo.`
          : "Shepherd found no Python, Node, Rust, Go or Make project at the repo's root, so it cannot propose commands."}{" "}
        {kinds.length > 0 && isEdited && (
          <button type="button" class="link" onClick={reset}>
            Go back to its proposal
          </button>
        )}
      </p>
      {command("Command that prepares a workspace", "setup", "None")}
      {command("Command that tests the work", "test", "None, so work lands untested")}
      {proposal.run &&
        field("Command that starts the dev server, which a trial leaves out", "run", "None")}
      {field(
        "Ignored files to copy into each workspace, sandboxed or not",
        "include",
        "One on each line, such as .env",
      )}
      {written.include.length > 0 && (
        <p class="muted">
          .worktreeinclude already lists <code>{visible(written.include.join(", "))}</code>.
        </p>
      )}
      <p class="muted">
        A trial runs the commands in a scratch workspace. They run as you, unless this repo's agents
        are sandboxed. Writing adds the commands to .shepherd.toml and the files to .worktreeinclude
        in your checkout, and gives your consent to run those commands from then on.
      </p>
      <div class="actions">
        <button
          type="submit"
          class={outcome === "passed" ? undefined : "primary"}
          disabled={!canAct}
        >
          Try it
        </button>
        <button
          type="button"
          class={outcome === "passed" ? "primary" : undefined}
          disabled={!canAct}
          onClick={() => run(write)}
        >
          {outcome === "failed" ? "Write it anyway" : outcome ? "Write it" : "Write it untried"}
        </button>
      </div>
      <Problem text={problem} />
      {trial && (
        <div ref={result}>
          <TrialBox trial={trial} isOutdated={!wasTried} cancel={trials.cancel} />
        </div>
      )}
    </form>
  );
}
