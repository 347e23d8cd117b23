import { CircleCheck, FlaskConical, TriangleAlert } from "lucide-preact";
import { useState } from "preact/hooks";
import type { Schemas } from "../api/types";
import { AgentNames } from "../shipping/AgentNames";
import type { Appearance } from "../shipping/marks";
import { repoName } from "../state/sessions";
import { trialMerges } from "../state/trial-merges";
import { baseName } from "../text/format";
import { visible } from "../text/visible";
import { Sentence } from "../ui/parts";
import { RunDialog, type ShownRun } from "./RunOutput";

const STATES: Record<Schemas["TrialMerge"]["state"], Appearance> = {
  running: { label: "Testing", tone: "running", Icon: FlaskConical },
  passed: { label: "Passed", tone: "done", Icon: CircleCheck },
  failed: { label: "Failed", tone: "failed", Icon: TriangleAlert },
  error: { label: "No result", tone: "blocked", Icon: TriangleAlert },
};

/** Whether the finished work of each base branch passes the tests together. */
export function TrialMerges() {
  const [shown, setShown] = useState<ShownRun>();
  if (trialMerges.value.length === 0) return null;
  return (
    <section class="ready" aria-labelledby="trial-merges">
      <h2 id="trial-merges">Trial merges</h2>
      <ul class="cards">
        {trialMerges.value.map(({ repoPath, baseBranch, state, summary, failAlone, runId }) => {
          const { label, tone, Icon } = STATES[state];
          const place = visible(`${repoName(repoPath)} · ${baseName(baseBranch)}`);
          const title = `The trial merge of ${place}`;
          return (
            <li key={`${repoPath} ${baseBranch}`} class="card trial-merge">
              <p class="row">
                <Icon class={`tone-${tone}`} />
                <span class="ask clip grow">{place}</span>
                <span class={`status tone-${tone}`}>{label}</span>
              </p>
              <p class="muted">
                <Sentence text={summary} />{" "}
                {failAlone.length > 0 && (
                  <>
                    The work of <AgentNames ids={failAlone} linked /> fails by itself.{" "}
                  </>
                )}
                {runId && (
                  <button type="button" class="link" onClick={() => setShown({ id: runId, title })}>
                    Test output
                  </button>
                )}
              </p>
            </li>
          );
        })}
      </ul>
      {shown && <RunDialog run={shown} onClose={() => setShown(undefined)} />}
    </section>
  );
}
