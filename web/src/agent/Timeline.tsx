import { Check, CircleDashed, Dot, X } from "lucide-preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { api, call } from "../api/client";
import type { Session, TimelineEvent } from "../api/types";
import { onFrame } from "../state/stream";
import { Fields } from "../text/Fields";
import { duration, moment, timeOfDay } from "../text/format";
import { visible } from "../text/visible";
import { useFetched } from "../ui/hooks";
import { Empty, Problem } from "../ui/parts";
import { errorOf, type Step, stepsOf } from "./steps";

// Only one page is ever held, however long the timeline is.
const PAGE = 300;
const END = Number.MAX_SAFE_INTEGER;
const ROUTINE_KEYS = [
  "session_id",
  "transcript_path",
  "cwd",
  "hook_event_name",
  "tool_use_id",
  "prompt_id",
];
const OUTCOMES = {
  ok: <Check class="tone-done" aria-label="Succeeded" role="img" />,
  error: <X class="tone-failed" aria-label="Failed" role="img" />,
  open: <CircleDashed class="muted" aria-label="No result" role="img" />,
};

export function Timeline({ session: { id } }: { session: Session }) {
  const [before, setBefore] = useState(END);
  const [onlyFailures, setOnlyFailures] = useState(false);
  const [live, setLive] = useState<TimelineEvent[]>([]);
  const { data, problem } = useFetched(`${id}/${before}`, () =>
    call(
      api.GET("/api/sessions/{id}/events", {
        params: { path: { id }, query: { before, limit: PAGE } },
      }),
    ),
  );
  useEffect(
    () =>
      onFrame("session:hook", (hook) => {
        if (hook.id === id) setLive((events) => [...events.slice(1 - PAGE), hook.event]);
      }),
    [id],
  );

  const events = useMemo(() => {
    if (!data || before !== END) return data ?? [];
    const last = data.at(-1)?.seq ?? 0;
    return [...data, ...live.filter(({ seq }) => seq > last)].slice(-PAGE);
  }, [data, live, before]);
  const steps = useMemo(() => stepsOf(events), [events]);
  const failures = steps.filter(({ outcome }) => outcome === "error");
  const [first = 0, last = 0] = [events[0]?.seq, events.at(-1)?.seq];

  return (
    <section class="panel" aria-label="Timeline">
      <div class="row timeline-tools">
        <button
          type="button"
          class="quiet"
          aria-pressed={onlyFailures}
          onClick={() => setOnlyFailures(!onlyFailures)}
        >
          Failures <span class="muted">{failures.length}</span>
        </button>
        <span class="muted grow">
          {last > 0 && `Events ${first.toLocaleString("en")}–${last.toLocaleString("en")}`}
        </span>
        {before !== END && (
          <>
            <button type="button" onClick={() => setBefore(END)}>
              Latest
            </button>
            <button
              type="button"
              onClick={() => setBefore(events.length && last < before - 1 ? END : before + PAGE)}
            >
              Newer
            </button>
          </>
        )}
        {first > 1 && (
          <button type="button" onClick={() => setBefore(first)}>
            Older
          </button>
        )}
      </div>
      <Problem text={problem} />
      {(onlyFailures ? failures : steps).map((step) => (
        <Row key={step.first.seq} id={id} step={step} />
      ))}
      {data && steps.length === 0 && (
        <Empty title="No events yet">Tool calls show here as the agent's hooks report them.</Empty>
      )}
    </section>
  );
}

function Row({ id, step }: { id: string; step: Step }) {
  const [open, setOpen] = useState(false);
  const { first, last, label, text, outcome, durationMs } = step;
  const summary = useMemo(
    () => (
      <summary data-item>
        <time class="muted" title={moment(first.receivedAt)}>
          {timeOfDay(first.receivedAt)}
        </time>
        {outcome ? OUTCOMES[outcome] : <Dot class="muted" />}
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
    <details class="step" onToggle={(event) => setOpen(event.currentTarget.open)}>
      {summary}
      {open && <Payload id={id} event={last} />}
    </details>
  );
}

function Payload({ id, event }: { id: string; event: TimelineEvent }) {
  const path = { id, seq: event.seq };
  const { data, problem } = useFetched(`${id}/${event.seq}`, async () =>
    event.truncated
      ? call(api.GET("/api/sessions/{id}/events/{seq}", { params: { path } }))
      : event,
  );
  const fields = useMemo(() => data && <Fields of={data.payload} except={ROUTINE_KEYS} />, [data]);
  return (
    <div class="step-payload">
      <Problem text={problem} />
      {fields}
    </div>
  );
}
