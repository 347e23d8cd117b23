import { useState } from "preact/hooks";
import { Link } from "wouter-preact";
import type { Attempt } from "../api/types";
import { useTitle } from "../shell/title";
import { LongText } from "../text/LongText";
import { Empty, Problem, Sentence } from "../ui/parts";
import { AttemptCard } from "./AttemptCard";
import { AttemptsDiff } from "./AttemptsDiff";
import { CrossTests } from "./CrossTests";
import { Keep } from "./Keep";
import { useComparison } from "./useComparison";
import "../styles/attempts.css";

const PARAGRAPH_BREAK = "\n\n";

/** The paragraphs with which every attempt's prompt begins. */
function sharedPrompt(attempts: Attempt[]) {
  const [first = [], ...others] = attempts.map(({ prompt }) => prompt.split(PARAGRAPH_BREAK));
  const end = first.findIndex((paragraph, n) => others.some((other) => other[n] !== paragraph));
  return first.slice(0, end < 0 ? undefined : end).join(PARAGRAPH_BREAK);
}

export function ComparisonView({ id }: { id: string }) {
  useTitle("Attempts");
  const { comparison, problem } = useComparison(id);
  const [keeping, setKeeping] = useState<Attempt>();
  if (!comparison) {
    return problem ? (
      <Empty title="These attempts cannot be shown">
        <Problem text={problem} />
        <Link href="/agents">See all agents</Link>
      </Empty>
    ) : (
      <p class="empty">Reading the attempts…</p>
    );
  }
  const { attempts, state, summary, keptId } = comparison;
  const task = sharedPrompt(attempts);
  const live = attempts.filter(({ archived }) => !archived);
  const isOpen = live.length > 1 || (live.length === 1 && live[0]?.sessionId !== keptId);
  return (
    <div class="page">
      <div class="comparison stack">
        <h1>Attempts</h1>
        {task && <LongText text={task} />}
        <p class={state === "compared" || state === "kept" ? "ask" : "tone-running"} role="status">
          <Sentence text={summary} />
        </p>
        <Problem text={problem} />
        <ul class="attempts" aria-label="Attempts">
          {attempts.map((attempt) => (
            <AttemptCard
              key={attempt.sessionId}
              attempt={attempt}
              ownPrompt={attempt.prompt.slice(task.length).trim()}
              isKept={attempt.sessionId === keptId}
              onKeep={isOpen && !attempt.archived ? () => setKeeping(attempt) : undefined}
            />
          ))}
        </ul>
        <CrossTests attempts={attempts} />
        <AttemptsDiff id={id} attempts={attempts} />
        {keeping && (
          <Keep
            id={id}
            attempt={keeping}
            others={live.filter(({ sessionId }) => sessionId !== keeping.sessionId)}
            onClose={() => setKeeping(undefined)}
          />
        )}
      </div>
    </div>
  );
}
