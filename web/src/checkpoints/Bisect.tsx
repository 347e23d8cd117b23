import {
  CircleHelp,
  CircleStop,
  Crosshair,
  FlaskConical,
  GitFork,
  History,
  TriangleAlert,
} from "lucide-preact";
import { useState } from "preact/hooks";
import { Link } from "wouter-preact";
import { api, call, withId } from "../api/client";
import type { Checkpoint, Schemas, Session } from "../api/types";
import { Box } from "../shipping/Box";
import type { Appearance } from "../shipping/marks";
import { draftOf } from "../state/drafts";
import { changesPath } from "../state/shipping";
import { Exact, visible } from "../text/visible";
import { useAction } from "../ui/hooks";
import { Problem } from "../ui/parts";
import { LITERAL } from "../ui/Select";
import { Runs } from "../verification/Runs";
import { ForkDialog, RewindDialog } from "./dialogs";
import { useBisection } from "./useBisection";
import { labelOf } from "./useCheckpoints";
import "../styles/shipping.css";

type Bisection = Schemas["Bisection"];

const STATES: Record<Bisection["state"], Appearance> = {
  running: { label: "Searching", tone: "running", Icon: FlaskConical },
  found: { label: "Found", tone: "done", Icon: Crosshair },
  "not-found": { label: "Not found", tone: "idle", Icon: CircleHelp },
  error: { label: "No result", tone: "blocked", Icon: TriangleAlert },
  cancelled: { label: "Cancelled", tone: "idle", Icon: CircleStop },
};
const SKIP_CODE = 125; // As for `git bisect run`.
const SKIPPED = { label: "Skipped", tone: "idle", Icon: CircleHelp };

interface Props {
  session: Session;
  checkpoints: Checkpoint[];
}

/** Finds the turn that made a command fail, and offers to go back to just before it. */
export function Bisect({ session, checkpoints }: Props) {
  const { bisection, problem: unread } = useBisection(session.id);
  const draft = draftOf<string | null>(`bisect:${session.id}`, null);
  const command = draft.value ?? bisection?.command ?? "";
  const { run, busy, problem } = useAction();
  const target = withId(session.id);
  const isRunning = bisection?.state === "running";
  const cancel = () => run(() => call(api.DELETE("/api/sessions/{id}/bisect", target)));

  function start(event: Event) {
    event.preventDefault();
    void run(() => call(api.POST("/api/sessions/{id}/bisect", { ...target, body: { command } })));
  }

  if (checkpoints.length < 2) return null;
  return (
    <div class="bisect stack">
      <form onSubmit={start}>
        <label class="field grow">
          Find the turn that made a command fail
          <input
            required
            placeholder="pytest tests/test_login.py"
            {...LITERAL}
            value={command}
            onInput={(event) => {
              draft.value = event.currentTarget.value;
            }}
          />
        </label>
        <button type="submit" disabled={busy || isRunning}>
          Bisect
        </button>
      </form>
      <Problem text={problem ?? unread} />
      {bisection && (
        <Box label="Bisection" title="Bisection" appearance={STATES[bisection.state]}>
          {bisection.command !== command.trim() && (
            <code class="muted">
              $ <Exact text={bisection.command} />
            </code>
          )}
          <p class="finding" aria-live="polite">
            {visible(bisection.summary)}
          </p>
          <Runs runs={bisection.runs.map(asRow)} />
          {isRunning ? (
            <div class="actions">
              <button type="button" class="quiet" disabled={busy} onClick={cancel}>
                Cancel
              </button>
            </div>
          ) : (
            <Offer session={session} checkpoints={checkpoints} bisection={bisection} />
          )}
        </Box>
      )}
    </div>
  );
}

const asRow = (run: Bisection["runs"][number]) => ({
  ...run,
  title: `At ${run.label}`,
  appearance: run.exitCode === SKIP_CODE ? SKIPPED : undefined,
});

function Offer({ session, checkpoints, bisection }: Props & { bisection: Bisection }) {
  const [asking, setAsking] = useState<"rewind" | "fork">();
  const good = checkpoints.find(({ id }) => id === bisection.lastGood);
  const bad = checkpoints.find(({ id }) => id === bisection.firstBad);
  if (!good) return null;
  const dialog = { session, checkpoint: good, onClose: () => setAsking(undefined) };
  return (
    <>
      <div class="actions">
        <span class="progress">
          {bad?.changes && (
            <Link href={`${changesPath(session)}?turn=${bad.id}`}>
              See the changes of {labelOf(bad)}
            </Link>
          )}
        </span>
        {session.status !== "archived" && !good.isCurrent && (
          <button type="button" onClick={() => setAsking("rewind")}>
            <History /> Rewind to {labelOf(good)}
          </button>
        )}
        <button type="button" onClick={() => setAsking("fork")}>
          <GitFork /> Fork from {labelOf(good)}
        </button>
      </div>
      {asking === "rewind" && <RewindDialog {...dialog} />}
      {asking === "fork" && <ForkDialog {...dialog} />}
    </>
  );
}
