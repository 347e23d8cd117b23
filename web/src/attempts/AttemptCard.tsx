import { Check } from "lucide-preact";
import { Link } from "wouter-preact";
import { StatusLabel } from "../agents/status";
import type { Attempt } from "../api/types";
import { Counts, Mark } from "../shipping/marks";
import { providerTitle } from "../state/providers";
import { pathOf, sessions } from "../state/sessions";
import { awaitsReview, changesPath } from "../state/shipping";
import { dollars, duration } from "../text/format";
import { LongText } from "../text/LongText";
import { visible } from "../text/visible";
import { Sentence } from "../ui/parts";
import { ChangeMarks, VerdictMark } from "../verification/marks";

interface Props {
  attempt: Attempt;
  /** The part of its prompt that the attempts do not share. */
  ownPrompt: string;
  isKept: boolean;
  /** Omitted if it cannot be kept, or has been. */
  onKeep?(): void;
}

export function AttemptCard({ attempt, ownPrompt, isKept, onKeep }: Props) {
  const { rank, verification, changeSummary, durationMs, costUsd, crossTests, note } = attempt;
  const session = sessions.value.get(attempt.sessionId);
  const name = visible(attempt.name);
  const passes = crossTests.filter(({ outcome }) => outcome === "passed").length;
  const facts = {
    Rank: rank,
    Passes: crossTests.length > 0 ? `${passes} of ${crossTests.length} attempts' tests` : null,
    Size: changeSummary && <Counts {...changeSummary} />,
    Time: durationMs === null ? null : duration(durationMs),
    Cost: costUsd === null ? null : dollars(costUsd),
    Agent: visible(
      [providerTitle(attempt.agentProvider), attempt.model].filter(Boolean).join(", "),
    ),
  };
  // The status says the same as the note of an attempt that has not finished.
  const showsNote = note && !attempt.archived && session?.status === "done";
  return (
    <li class="card attempt" aria-label={name} data-item tabIndex={-1}>
      <p class="row">
        {session ? (
          <Link href={pathOf(session)} class="card-agent grow" data-key="o">
            {name}
          </Link>
        ) : (
          <span class="card-agent grow">{name}</span>
        )}
        {isKept && <Mark label="Kept" tone="done" Icon={Check} />}
        {session && <StatusLabel session={session} />}
      </p>
      <dl>
        {Object.entries(facts).map(([term, value]) => (
          <div key={term}>
            <dt>{term}</dt>
            <dd>{value ?? <span class="muted">–</span>}</dd>
          </div>
        ))}
      </dl>
      <p class="marks">
        <VerdictMark verification={verification} />
        <ChangeMarks summary={changeSummary} />
      </p>
      {showsNote && (
        <p class="muted">
          <Sentence text={note} />
        </p>
      )}
      {ownPrompt && (
        <details>
          <summary class="muted clip">Its prompt adds: {visible(ownPrompt.slice(0, 200))}</summary>
          <LongText text={ownPrompt} />
        </details>
      )}
      <div class="actions">
        {onKeep && (
          <button type="button" class={rank === 1 ? "primary" : undefined} onClick={onKeep}>
            Keep
          </button>
        )}
        {session && (
          <Link href={changesPath(session)} class={isKept && !onKeep ? "button primary" : "button"}>
            {isKept && awaitsReview(session) ? "Review and land" : "See the changes"}
          </Link>
        )}
      </div>
    </li>
  );
}
