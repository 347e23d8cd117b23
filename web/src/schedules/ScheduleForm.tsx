import { type Signal, useSignal, useSignalEffect } from "@preact/signals";
import { useRef, useState } from "preact/hooks";
import { Link } from "wouter-preact";
import { navigate } from "wouter-preact/use-browser-location";
import { api, call, withId } from "../api/client";
import type { Json, Schedule } from "../api/types";
import { AgentForm } from "../new/AgentForm";
import { type Body, bodyOf, type Draft } from "../new/draft";
import { draftOf } from "../state/drafts";
import { stored } from "../state/stored";
import { Empty, Problem } from "../ui/parts";
import { LITERAL } from "../ui/Select";
import { Suggestions } from "../ui/Suggestions";
import { SCHEDULES_PATH, useSchedules } from "./useSchedules";

interface Timing {
  cron: string;
  timeZone: string;
}

const NO_TIMING = { cron: "", timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone };
const newDraft = stored<Draft>("new-schedule", {});
const newTiming = stored<Timing>("new-schedule-timing", NO_TIMING);

/** The form for the schedule with this id, or for a new one if the id is `add`. */
export const ScheduleForm = ({ id }: { id: string }) => (id === "add" ? <Add /> : <Find id={id} />);

function Add() {
  async function add(body: Body & Timing) {
    await call(api.POST("/api/schedules", { body }));
    newTiming.value = NO_TIMING;
  }
  return <Form title="Add a schedule" draft={newDraft} timing={newTiming} save={add} />;
}

function Find({ id }: { id: string }) {
  const { data, problem } = useSchedules();
  const schedule = data?.find((each) => each.id === id);
  if (schedule) return <Edit key={id} schedule={schedule} />;
  return data ? (
    <Empty title="There is no such schedule">
      <Link href={SCHEDULES_PATH}>See all schedules</Link>
    </Empty>
  ) : (
    <Problem text={problem} />
  );
}

interface Edits {
  /** The schedule as it was when the editing began. */
  first: Schedule;
  draft: Draft;
  timing: Timing;
}

const unedited = (first: Schedule): Edits => ({
  first,
  draft: fieldsOf(first),
  timing: { cron: first.cron, timeZone: first.timeZone },
});

/** Only what was edited is sent, so that what the form lacks or another tab has saved stays. */
function Edit({ schedule }: { schedule: Schedule }) {
  const unsaved = draftOf<Edits | null>(`schedule:${schedule.id}`, null);
  const [start] = useState(() => unsaved.peek() ?? unedited(schedule));
  const { first } = start;
  const { cron, timeZone } = first;
  const draft = useSignal(start.draft);
  const timing = useSignal(start.timing);
  const isOver = useRef(false);

  useSignalEffect(() => {
    const edits = { first, draft: draft.value, timing: timing.value };
    const isEdited = edits.draft !== start.draft || edits.timing !== start.timing;
    if (isEdited && !isOver.current) unsaved.value = edits;
  });

  function forget() {
    isOver.current = true;
    unsaved.value = null;
  }

  function cancel() {
    forget();
    navigate(SCHEDULES_PATH);
  }

  async function save(body: Body & Timing) {
    const before: Json = { ...bodyOf(fieldsOf(first), folderOf(first), true), cron, timeZone };
    // The form drops what it thinks the CLI lacks, such as a sandbox. Only a new CLI may cause that.
    const hasNewCli = body.agentProvider !== before.agentProvider;
    const asTyped = {
      ...bodyOf(draft.value, body.repoPath, true),
      cron: body.cron,
      timeZone: body.timeZone,
    };
    const after: Json = { ...(hasNewCli ? body : asTyped) };
    const edited = Object.keys({ ...before, ...after })
      .filter((key) => JSON.stringify(before[key]) !== JSON.stringify(after[key]))
      .map((key) => [key, after[key] ?? null]);
    const changes = Object.fromEntries(edited);
    if ("repoPath" in changes) changes.baseBranch = body.baseBranch ?? null;
    await call(api.PATCH("/api/schedules/{id}", { ...withId(first.id), body: changes }));
    forget();
  }
  return (
    <Form title="Edit the schedule" draft={draft} timing={timing} save={save} cancel={cancel} />
  );
}

const folderOf = ({ repoPath, subfolder }: Schedule) =>
  subfolder ? `${repoPath}/${subfolder}` : repoPath;

function fieldsOf(schedule: Schedule): Draft {
  const { autoLand, autoPr, agentArgs, priority, withChanges, ...options } = schedule.options;
  const texts = Object.entries(options).map(([key, value]) => [
    key,
    [value].flat().join(key === "constraints" ? "\n" : ", "),
  ]);
  return {
    ...Object.fromEntries(texts),
    prompt: schedule.prompt,
    repoPath: folderOf(schedule),
    baseBranch: schedule.baseBranch,
    ending: autoLand ? "land" : autoPr ? "pr" : "",
  };
}

interface Props {
  title: string;
  draft: Signal<Draft>;
  timing: Signal<Timing>;
  save(body: Body & Timing): Promise<void>;
  cancel?(): void;
}

function Form({ title, draft, timing, save, cancel }: Props) {
  const bind = (field: keyof Timing) => ({
    value: timing.value[field],
    onInput({ target }: Event) {
      timing.value = { ...timing.value, [field]: (target as HTMLInputElement).value };
    },
  });
  return (
    <AgentForm
      title={title}
      draft={draft}
      repeats
      promptLabel="The task"
      promptHint="Update the dependencies, and run the tests"
      defaultHostLabel="Here first, then the cluster"
      submitLabel="Save the schedule"
      onCancel={cancel}
      submit={async (body) => {
        const { cron, timeZone } = timing.value;
        await save({ ...body, cron: cron.trim(), timeZone: timeZone.trim() });
        navigate(SCHEDULES_PATH);
      }}
    >
      <div class="field-grid">
        <label class="field half">
          Cron expression
          <input required placeholder="30 6 * * mon-fri" {...LITERAL} {...bind("cron")} />
        </label>
        <label class="field half">
          Time zone
          <input required list="zones" {...LITERAL} {...bind("timeZone")} />
        </label>
        <p class="muted whole">
          Give the minute, hour, day, month and weekday, or <code>@hourly</code>,{" "}
          <code>@daily</code> or <code>@weekly</code>.
        </p>
      </div>
      <Suggestions id="zones" values={Intl.supportedValuesOf("timeZone")} />
    </AgentForm>
  );
}
