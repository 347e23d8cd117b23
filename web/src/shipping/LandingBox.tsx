import type { ComponentChildren } from "preact";
import { api, call, withId } from "../api/client";
import type { Landing } from "../api/types";
import { sessions } from "../state/sessions";
import { hasFailed, isQueued, landings } from "../state/shipping";
import { times } from "../text/format";
import { useAction } from "../ui/hooks";
import { Problem, Sentence } from "../ui/parts";
import { Box } from "./Box";
import { FileNames } from "./Collisions";
import { landingAppearance } from "./marks";
import { TestOutput } from "./TestOutput";

function progressOf(landing: Landing) {
  const { state, repoPath, baseBranch, round, method, commit, batchId } = landing;
  const sentBack = round ? `Sent back ${times(round)}.` : "";
  if (landing.withAgent) {
    const waits = sessions.value.get(landing.sessionId)?.queuedMessages;
    const delay = waits ? "A message still waits for the agent." : "";
    return `${sentBack} ${delay} It is tried again when the agent has answered, unless you give it a new prompt first.`;
  }
  if (state === "landed")
    return `${method === "squash" ? "Squashed" : "Merged"} as \`${commit?.slice(0, 8)}\`. ${sentBack}`;
  if (state === "testing") return `Merged in a scratch checkout. ${sentBack}`;
  if (hasFailed(landing) && landing.head !== sessions.value.get(landing.sessionId)?.snapshot)
    return `${sentBack} The work has changed since this attempt.`;
  if (state !== "queued") return sentBack;
  const ahead = landings.value
    .filter((l) => isQueued(l) && l.repoPath === repoPath && l.baseBranch === baseBranch)
    .findIndex((l) => l === landing || (batchId && l.batchId === batchId));
  const next = batchOf(landing).length > 1 ? "Its batch is next." : "It is next.";
  return `${ahead > 0 ? `${ahead} ahead of it.` : next} ${sentBack}`;
}

const batchOf = ({ batchId }: Landing) =>
  batchId ? landings.value.filter((other) => other.batchId === batchId) : [];

function batchProgressOf(landing: Landing) {
  const batch = batchOf(landing);
  if (batch.length < 2) return "";
  const landed = batch.filter(({ state }) => state === "landed").length;
  const left = batch.filter(isQueued).length;
  return `Its batch: ${landed} of ${batch.length} landed${left ? `, ${left} in the queue` : ""}.`;
}

interface Props {
  landing: Landing;
  label: string;
  title: ComponentChildren;
}

export function LandingBox({ landing, label, title }: Props) {
  const { run, busy, problem } = useAction();
  const cancel = () => run(() => call(api.DELETE("/api/landings/{id}", withId(landing.id))));
  const progress = `${progressOf(landing)} ${batchProgressOf(landing)}`.trim();
  const tested = landing.state === "failed" || landing.state === "landed";
  return (
    <Box
      label={label}
      appearance={landingAppearance(landing)}
      title={title}
      since={landing.updatedAt}
    >
      {landing.note && (
        <p class="finding">
          <Sentence text={landing.note} />
        </p>
      )}
      {landing.files.length > 0 && (
        <p>
          {landing.state === "waiting" ? "In the way: " : "In conflict: "}
          <FileNames files={landing.files} />
        </p>
      )}
      {tested && <TestOutput landing={landing} />}
      <div class="actions">
        <span class="muted progress">
          <Sentence text={progress} />
        </span>
        {(isQueued(landing) || landing.withAgent) && (
          <button type="button" class="quiet" disabled={busy} onClick={cancel}>
            Cancel
          </button>
        )}
      </div>
      <Problem text={problem} />
    </Box>
  );
}
