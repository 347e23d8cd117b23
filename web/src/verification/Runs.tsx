import { Check, ChevronDown, ChevronRight, Clock, TriangleAlert, X } from "lucide-preact";
import { useState } from "preact/hooks";
import type { Schemas } from "../api/types";
import type { Appearance } from "../shipping/marks";
import { duration } from "../text/format";
import { visible } from "../text/visible";
import { RunOutput } from "./RunOutput";
import "../styles/verification.css";

type Run = Omit<Schemas["VerificationRun"], "kind"> & { appearance?: Appearance };

export const OUTCOMES: Record<Run["outcome"], Appearance> = {
  passed: { label: "Passed", tone: "done", Icon: Check },
  failed: { label: "Failed", tone: "failed", Icon: X },
  "timed-out": { label: "Timed out", tone: "failed", Icon: Clock },
  crashed: { label: "Could not run", tone: "failed", Icon: TriangleAlert },
  "setup-failed": { label: "Set-up failed", tone: "failed", Icon: TriangleAlert },
};

/** Test runs in the order in which they ran. Each opens to show its output. */
export function Runs({ runs }: { runs: Run[] }) {
  if (runs.length === 0) return null;
  return (
    <ul class="runs" aria-label="Test runs">
      {runs.map((run, n) => (
        <Row
          key={`${n} ${run.id}`}
          run={run}
          isRepeat={runs.findIndex(({ title }) => title === run.title) < n}
        />
      ))}
    </ul>
  );
}

function Row({ run, isRepeat }: { run: Run; isRepeat: boolean }) {
  const [open, setOpen] = useState(false);
  const { label, tone } = run.appearance ?? OUTCOMES[run.outcome];
  const Chevron = open ? ChevronDown : ChevronRight;
  return (
    <li>
      <button type="button" class="quiet" aria-expanded={open} onClick={() => setOpen(!open)}>
        <Chevron />
        <span class="grow">
          {visible(run.title)}
          {isRepeat && ", again"}
        </span>
        <span class={`status tone-${tone}`}>
          {label}
          {run.reused && " earlier"}
        </span>
        <span class="age desk-only">{duration(run.durationMs)}</span>
      </button>
      {open && <RunOutput id={run.id} />}
    </li>
  );
}
