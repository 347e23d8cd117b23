import { CalendarClock } from "lucide-preact";
import { useState } from "preact/hooks";
import { Link } from "wouter-preact";
import { api, call, withId } from "../api/client";
import type { Schedule } from "../api/types";
import { TASK_STATES } from "../backlog/tasks";
import { useTitle } from "../shell/title";
import { repoName } from "../state/sessions";
import { baseName, count, moment } from "../text/format";
import { visible } from "../text/visible";
import { FormDialog } from "../ui/FormDialog";
import { useAction } from "../ui/hooks";
import { Empty, Problem, Sentence } from "../ui/parts";
import { toast } from "../ui/toasts";
import { SCHEDULES_PATH, useSchedules } from "./useSchedules";
import "../styles/schedules.css";

const OUTCOMES = { ...TASK_STATES, unchanged: { label: "No changes", tone: "tone-done" } };

export function SchedulesView() {
  useTitle("Schedules");
  const { data: schedules, problem } = useSchedules();
  return (
    <div class="page stack schedules">
      <header class="row">
        <h1 class="grow">Schedules</h1>
        <Link href={`${SCHEDULES_PATH}/add`} class="button primary">
          Add a schedule
        </Link>
      </header>
      <Problem text={problem} />
      {schedules?.length === 0 && (
        <Empty icon={<CalendarClock />} title="Repeat a task at set times">
          Each run joins the backlog. One that changes nothing archives itself.
        </Empty>
      )}
      {schedules?.map((schedule) => (
        <ScheduleRow key={schedule.id} schedule={schedule} />
      ))}
    </div>
  );
}

function ScheduleRow({ schedule }: { schedule: Schedule }) {
  const { id, paused, nextRunAt, lastRun, skippedRuns } = schedule;
  const title = visible(schedule.title);
  const [isDeleting, setIsDeleting] = useState(false);
  const { run, busy, problem } = useAction();

  const toggle = () =>
    call(api.PATCH("/api/schedules/{id}", { ...withId(id), body: { paused: !paused } }));

  async function runNow() {
    await call(api.POST("/api/schedules/{id}/run", withId(id)));
    toast({ text: `Added “${schedule.title}” to the backlog.` });
  }

  return (
    <article class="stack" aria-label={title}>
      <div>
        <h2>{title}</h2>
        <p class="muted">
          {visible(`${repoName(schedule.repoPath)}, from ${baseName(schedule.baseBranch)}`)} ·{" "}
          {schedule.when} ({schedule.timeZone})
        </p>
        <p>{nextRunAt ? `Next run: ${moment(nextRunAt)}` : "Paused"}</p>
        {lastRun && <LastRun run={lastRun} />}
      </div>
      {skippedRuns > 0 && (
        <p class="notice">
          It skipped {count(skippedRuns, "run")}, because its last task had not ended.
        </p>
      )}
      <Problem text={problem} />
      <div class="row wrap">
        <button type="button" disabled={busy} onClick={() => run(runNow)}>
          Run now
        </button>
        <button type="button" disabled={busy} onClick={() => run(toggle)}>
          {paused ? "Resume" : "Pause"}
        </button>
        <Link href={`${SCHEDULES_PATH}/${id}`} class="button">
          Edit
        </Link>
        <button type="button" class="quiet" onClick={() => setIsDeleting(true)}>
          Delete
        </button>
      </div>
      {isDeleting && (
        <FormDialog
          title={`Delete “${title}”?`}
          submitLabel="Delete the schedule"
          submit={() => call(api.DELETE("/api/schedules/{id}", withId(id)))}
          onClose={() => setIsDeleting(false)}
        >
          <p>It adds no more tasks. Those that it has added stay.</p>
        </FormDialog>
      )}
    </article>
  );
}

function LastRun({ run }: { run: NonNullable<Schedule["lastRun"]> }) {
  const { label, tone } = OUTCOMES[run.outcome];
  return (
    <p>
      Last run: {moment(run.at)} · <span class={`status ${tone}`}>{label}</span>{" "}
      {run.note && <Sentence text={`${run.note} `} />}
      {run.sessionId ? (
        <Link href={`/agents/${run.sessionId}`}>Its agent</Link>
      ) : (
        run.taskId && <Link href={`/backlog?task=${run.taskId}`}>Its task</Link>
      )}
    </p>
  );
}
