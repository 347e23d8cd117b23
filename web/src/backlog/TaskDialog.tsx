import { Plus, X } from "lucide-preact";
import { useState } from "preact/hooks";
import { Link } from "wouter-preact";
import { api, call, withId } from "../api/client";
import type { Task } from "../api/types";
import { tasksPath } from "../leads/LeadLink";
import { draftOf } from "../state/drafts";
import { isUnusual, providerTitle } from "../state/providers";
import { repoName } from "../state/sessions";
import { baseName, matches } from "../text/format";
import { LongText } from "../text/LongText";
import { visible } from "../text/visible";
import { useAction, useFetched } from "../ui/hooks";
import { IconButton } from "../ui/IconButton";
import { Modal } from "../ui/Modal";
import { Problem, Sentence } from "../ui/parts";
import { Unsaved } from "../ui/Unsaved";
import { actionsFor, appearanceOf, changeTask, isUnstarted } from "./tasks";

const MAX_OFFERED = 5;
const NO_EDITS: { prompt?: string; priority?: number; after?: string[] } = {};

interface Props {
  task: Task;
  tasks: Task[];
  byId: ReadonlyMap<string, Task>;
  onClose(): void;
}

export function TaskDialog({ task, tasks, byId, onClose }: Props) {
  const whole = useFetched(task.id, () => call(api.GET("/api/backlog/{id}", withId(task.id))));
  const draft = draftOf(`task:${task.id}`, NO_EDITS);
  const [discards, setDiscards] = useState(0);
  const [query, setQuery] = useState("");
  const { run, busy, problem } = useAction();
  const { label, tone } = appearanceOf(task);
  const fixed = task.state === "running";
  const edits = fixed ? NO_EDITS : draft.value;
  const hasEdits = Object.values(edits).some((value) => value !== undefined);
  const after = edits.after ?? task.after;
  const offered = query
    ? tasks.filter((t) => t !== task && !after.includes(t.id) && matches(query, t.title))
    : [];
  const first = tasks.find(isUnstarted);
  const finish = (action: () => Promise<unknown>) => run(() => action().then(onClose));

  function edit(fields: typeof edits) {
    draft.value = { ...edits, ...fields };
  }

  function discard() {
    draft.value = NO_EDITS;
    setDiscards(discards + 1);
  }

  async function save(place: { before?: string } = {}) {
    await changeTask(task, { ...edits, ...place });
    draft.value = NO_EDITS;
  }

  return (
    <Modal label="Task" onClose={onClose}>
      <form
        class="dialog-body stack"
        onSubmit={(event) => {
          event.preventDefault();
          void finish(save);
        }}
      >
        <div class="row">
          <h2 class="grow">{visible(task.title)}</h2>
          <IconButton label="Close" Icon={X} onClick={onClose} />
        </div>
        <p class="row wrap">
          <span class={`status ${tone}`}>{label}</span>
          <span class="muted">
            {visible(`${repoName(task.repoPath)}, from ${baseName(task.baseBranch)}`)}
          </span>
          {isUnusual(task) && <span class="tag">{visible(providerTitle(task.agentProvider))}</span>}
          {task.sessionId && <Link href={`/agents/${task.sessionId}`}>Its agent</Link>}
          {task.leadId && <Link href={tasksPath(task.leadId)}>Its lead</Link>}
          {task.scheduleId && (
            <Link href={`/backlog/schedules/${task.scheduleId}`}>Its schedule</Link>
          )}
        </p>
        {task.note && (
          <p class="notice">
            <Sentence text={task.note} />
          </p>
        )}
        {whole.data?.finalAnswer && (
          <div class="field">
            Its agent's final answer
            <LongText text={whole.data.finalAnswer} />
          </div>
        )}
        <label class="field">
          Prompt
          <textarea
            rows={5}
            required
            readOnly={fixed || !whole.data}
            value={edits.prompt ?? whole.data?.prompt ?? ""}
            onInput={(event) => edit({ prompt: event.currentTarget.value })}
          />
        </label>
        <label class="field">
          Priority (higher starts first)
          <input
            key={discards}
            type="number"
            required
            readOnly={fixed}
            defaultValue={edits.priority ?? task.priority}
            onInput={({ currentTarget: { value } }) =>
              edit({ priority: value ? Number(value) : undefined })
            }
          />
        </label>
        <fieldset class="field" hidden={fixed && after.length === 0}>
          <legend>Waits for</legend>
          {after.map((id) => {
            const title = visible(byId.get(id)?.title ?? id);
            return (
              <p key={id} class="row waits-for">
                <span class="clip grow">{title}</span>
                {!fixed && (
                  <IconButton
                    label={`Stop waiting for ${title}`}
                    Icon={X}
                    onClick={() => edit({ after: after.filter((other) => other !== id) })}
                  />
                )}
              </p>
            );
          })}
          {!fixed && (
            <input
              aria-label="Find a task to wait for"
              placeholder="Find a task to wait for"
              value={query}
              onInput={(event) => setQuery(event.currentTarget.value)}
            />
          )}
          {offered.slice(0, MAX_OFFERED).map(({ id, title }) => (
            <button
              type="button"
              key={id}
              class="option"
              onClick={() => {
                edit({ after: [...after, id] });
                setQuery("");
              }}
            >
              <Plus /> <span class="clip grow">{visible(title)}</span>
            </button>
          ))}
        </fieldset>
        {fixed && draft.value.prompt !== undefined && (
          <div class="field">
            It started before you had saved this prompt
            <LongText text={draft.value.prompt} />
          </div>
        )}
        {hasEdits && <Unsaved onDiscard={discard} />}
        <Problem text={whole.problem ?? problem} />
        <div class="actions">
          {!fixed && (
            <button type="submit" class="primary" disabled={busy}>
              Save
            </button>
          )}
          {isUnstarted(task) && first && first !== task && (
            <button
              type="button"
              disabled={busy}
              onClick={() => finish(() => save({ before: first.id }))}
            >
              Move to the front
            </button>
          )}
          {actionsFor(task).map(({ label, run }) => (
            <button
              type="button"
              key={label}
              disabled={busy}
              onClick={() =>
                finish(async () => {
                  if (hasEdits) await save();
                  await run();
                })
              }
            >
              {label}
            </button>
          ))}
        </div>
      </form>
    </Modal>
  );
}
