import { CircleCheck, FlaskConical, TriangleAlert } from "lucide-preact";
import { Box } from "../shipping/Box";
import type { Appearance } from "../shipping/marks";
import { WholeOutput } from "../shipping/TestOutput";
import { visible } from "../text/visible";
import { useAction } from "../ui/hooks";
import { Problem, Sentence } from "../ui/parts";
import type { Trial } from "./useTrial";

const APPEARANCES: Record<Trial["state"], Appearance> = {
  running: { label: "Running", tone: "running", Icon: FlaskConical },
  passed: { label: "Passed", tone: "done", Icon: CircleCheck },
  failed: { label: "Did not pass", tone: "failed", Icon: TriangleAlert },
};
const STEPS = {
  workspace: "Making a scratch workspace…",
  setup: "Running `setup`…",
  test: "Running `test`…",
};

function progressOf({ state, step, note, tried }: Trial) {
  if (state === "running") return STEPS[step];
  return note ?? (tried.test ? "It works." : "It works, but there was no test to run.");
}

interface Props {
  trial: Trial;
  /** Whether the form now holds something other than what was tried. */
  isOutdated: boolean;
  cancel(): Promise<unknown>;
}

export function TrialBox({ trial, isOutdated, cancel }: Props) {
  const { run, busy, problem } = useAction();
  const { state, step, output, leftovers } = trial;
  const appearance =
    isOutdated && state === "passed"
      ? { ...APPEARANCES.passed, label: "Out of date", tone: "idle" }
      : APPEARANCES[state];
  return (
    <Box label="Trial" title="Trial" appearance={appearance}>
      {isOutdated && <p class="notice">This is a trial of other values than those above.</p>}
      <div class="actions">
        <span class="progress" role="status">
          <Sentence text={progressOf(trial)} />
        </span>
        {state === "running" && (
          <button type="button" class="quiet" disabled={busy} onClick={() => run(cancel)}>
            Cancel
          </button>
        )}
      </div>
      {leftovers.length > 0 && (
        <p class="notice">
          The commands change these files, which would land with each agent's work:{" "}
          <code>{visible(leftovers.join(", "))}</code>. Add them to .gitignore, or commit them.
        </p>
      )}
      {output && (
        <div class="test-output">
          {/* A command's output arrives when that command ends. */}
          <p class="muted">
            Output of <code>{state === "running" ? "setup" : step}</code>
          </p>
          <WholeOutput text={visible(output)} />
        </div>
      )}
      <Problem text={problem} />
    </Box>
  );
}
