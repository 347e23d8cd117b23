import { Dot } from "lucide-preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { useSearchParams } from "wouter-preact";
import { api, call } from "../api/client";
import type { Session, TimelineEvent } from "../api/types";
import { onFrame } from "../state/stream";
import { duration, moment, timeOfDay } from "../text/format";
import { visible } from "../text/visible";
import { useFetched } from "../ui/hooks";
import { Empty, Problem } from "../ui/parts";
import { EventDetails } from "./EventDetails";
import { OutcomeIcon } from "./Outcome";
import { errorOf, isFailure, type Step, stepsOf } from "./steps";

// Only one page is kept in memory, however long the timeline is.
const PAGE = 300;
const END = Number.MAX_SAFE_INTEGER;

/** One page of events. The latest page grows as they come in. */
function usePage(id: string, before: number, failures: boolean) {
  const [live, setLive] = useState<TimelineEvent[]>([]);
  const { data, problem } = useFetched(`${id}/${before}`, () =>
    call(
      api.GET("/api/sessions/{id}/events", {
        params: { path: { id }, query: { before, limit: PAGE, failures } },
      }),
    ),
  );
  useEffect(
    () =>
      onFrame("session:hook", (frame) => {
        if (frame.id === id && (!failures || isFailure(frame.event)))
          setLive((events) => [...events.slice(1 - PAGE), frame.event]);
      }),
    [id],
  );
  const events = useMemo(() => {
    if (!data || before !== END) return data ?? [];
    const last = data.at(-1)?.seq ?? 0;
    return [...data, ...live.filter(({ seq }) => seq > last)].slice(-PAGE);
  }, [data, live, before]);
  const steps = useMemo(() => stepsOf(events), [events]);
  return { events, steps, problem, isLoaded: Boolean(data) };
}

/** With `?event=`, it starts at that event and shows it whole. */
export function Timeline({ session }: { session: Session }) {
  const asked = Number(useSearchParams()[0].get("event"));
  const wanted = Number.isSafeInteger(asked + PAGE) && asked > 0 ? asked : 0;
  return <Pages key={wanted} session={session} wanted={wanted} />;
}

const reveal = (row: HTMLElement | null) => queueMicrotask(() => row?.scrollIntoView());

function Pages({ session, wanted }: { session: Session; wanted: number }) {
  const { id } = session;
  // The `before` cursors of the pages that lead back to the current one.
  const [trail, setTrail] = useState(wanted ? [wanted + PAGE / 2] : []);
  const [onlyFailures, setOnlyFailures] = useState(false);
  const before = trail.at(-1) ?? END;
  const all = usePage(id, onlyFailures ? END : before, false);
  const failures = usePage(id, onlyFailures ? before : END, true);
  const { events, steps, problem, isLoaded } = onlyFailures ? failures : all;
  const [first = 0, last = 0] = [events[0]?.seq, events.at(-1)?.seq];
  const hasOlder = onlyFailures ? events.length === PAGE : first > 1;
  const hasMoreFailures = failures.events.length === PAGE || (onlyFailures && before !== END);

  function toggleFailures() {
    setOnlyFailures(!onlyFailures);
    setTrail([]);
  }

  return (
    <section class="panel" aria-label="Timeline">
      <div class="row wrap timeline-tools" data-repeatable>
        <button type="button" class="quiet" aria-pressed={onlyFailures} onClick={toggleFailures}>
          Failures <span class="muted">{hasMoreFailures ? `${PAGE}+` : failures.steps.length}</span>
        </button>
        <span class="muted grow">
          {last > 0 && `Events ${first.toLocaleString("en")}–${last.toLocaleString("en")}`}
        </span>
        {before !== END && (
          <>
            <button type="button" onClick={() => setTrail([])}>
              Latest
            </button>
            <button type="button" onClick={() => setTrail(trail.slice(0, -1))}>
              Newer
            </button>
          </>
        )}
        {hasOlder && (
          <button type="button" onClick={() => setTrail([...trail, first])}>
            Older
          </button>
        )}
      </div>
      <Problem text={problem} />
      {steps.map((step) => (
        <Row
          key={step.first.seq}
          session={session}
          step={step}
          isWanted={step.first.seq === wanted || step.last.seq === wanted}
        />
      ))}
      {isLoaded && steps.length === 0 && onlyFailures && <Empty title="No failures" />}
      {isLoaded && steps.length === 0 && !onlyFailures && (
        <Empty title="No events yet">Tool calls show here as the agent makes them.</Empty>
      )}
    </section>
  );
}

function Row({ session, step, isWanted }: { session: Session; step: Step; isWanted: boolean }) {
  const [open, setOpen] = useState(isWanted);
  const { first, last, label, text, outcome, durationMs } = step;
  const summary = useMemo(
    () => (
      <summary data-item>
        <time class="muted" title={moment(first.receivedAt)}>
          {timeOfDay(first.receivedAt)}
        </time>
        {outcome ? <OutcomeIcon outcome={outcome} /> : <Dot class="muted" />}
        <span class="step-label clip">{visible(label)}</span>
        <span class="step-text clip">{visible(text)}</span>
        {last.agentId && last.toolName && <span class="tag desk-only">sub-agent</span>}
        <span class="age">{durationMs !== undefined && duration(durationMs)}</span>
        {errorOf(step) && <span class="step-error clip">{visible(errorOf(step))}</span>}
      </summary>
    ),
    [first, last],
  );
  return (
    <details
      class="step"
      open={open}
      ref={isWanted ? reveal : undefined}
      onToggle={(event) => setOpen(event.currentTarget.open)}
    >
      {summary}
      {open && <EventDetails session={session} seq={last.seq} />}
    </details>
  );
}
