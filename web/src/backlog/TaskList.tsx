import { ArrowDown, ArrowUp } from "lucide-preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Link } from "wouter-preact";
import type { Task } from "../api/types";
import { tasksPath } from "../leads/LeadLink";
import { providerTitle } from "../state/providers";
import { repoName } from "../state/sessions";
import { visible } from "../text/visible";
import { IconButton } from "../ui/IconButton";
import { memo } from "../ui/memo";
import { Sentence } from "../ui/parts";
import { toastFailure } from "../ui/toasts";
import { Dependencies, linesBetween, marginPx, ROW_PX } from "./Dependencies";
import { actionsFor, appearanceOf, changeTask, isUnstarted } from "./tasks";

const MAX_NAMED = 5;

interface Props {
  tasks: Task[];
  byId: ReadonlyMap<string, Task>;
  namesProviders: boolean;
  onOpen(id: string): void;
}

export function TaskList({ tasks, byId, namesProviders, onOpen }: Props) {
  const [lit, setLit] = useState<string>();
  const focused = useRef<HTMLElement | undefined>(undefined);
  const open = useRef(onOpen);
  open.current = onOpen;
  const lines = linesBetween(tasks);
  const movable = tasks.filter(isUnstarted);

  // Restore the focus, which a row loses when it is moved in the DOM.
  useLayoutEffect(() => {
    if (document.activeElement === document.body) focused.current?.focus({ preventScroll: true });
  }, [tasks.map(({ id }) => id).join()]);

  function light({ target, type }: Event) {
    const row = (target as Element).closest<HTMLElement>("[data-item]") ?? undefined;
    if (type === "focusin") focused.current = row;
    setLit(row?.dataset.item);
  }

  return (
    <div
      class="tasks"
      style={{ marginLeft: `${marginPx(lines)}px`, "--row": `${ROW_PX}px` }}
      onPointerOver={light}
      onFocusIn={light}
      onPointerLeave={() => setLit(undefined)}
    >
      <Dependencies lines={lines} litRow={tasks.findIndex(({ id }) => id === lit)} />
      <ul>
        {tasks.map((task) => {
          const place = movable.indexOf(task);
          const names = task.after.slice(0, MAX_NAMED).map((id) => byId.get(id)?.title);
          const more =
            task.after.length > MAX_NAMED ? ` and ${task.after.length - MAX_NAMED} more` : "";
          return (
            <TaskRow
              key={task.id}
              task={task}
              provider={namesProviders && providerTitle(task.agentProvider)}
              after={names.join(", ") + more}
              above={movable[place - 1]}
              below={place < 0 ? undefined : movable[place + 1]}
              open={open}
            />
          );
        })}
      </ul>
    </div>
  );
}

interface RowProps {
  task: Task;
  provider: string | false;
  after: string;
  above?: Task;
  below?: Task;
  open: { current(id: string): void };
}

const TaskRow = memo(({ task, provider, after, above, below, open }: RowProps) => {
  const { label, Icon, tone } = appearanceOf(task);
  const about = [
    repoName(task.repoPath),
    provider,
    task.scheduleId && "Scheduled",
    task.leadId && "From a lead",
    task.priority && `Priority ${task.priority}`,
    task.note ?? (after && `After ${after}`),
  ];
  const state = task.paused && isUnstarted(task) ? "Paused" : label;
  const swap = (first?: Task, second?: Task) => () =>
    first && second && changeTask(second, { before: first.id }).catch(toastFailure);
  return (
    <li class="task" data-item={task.id} tabIndex={-1}>
      <Icon class={tone} />
      <button type="button" class="task-open" data-key="o" onClick={() => open.current(task.id)}>
        <span class="clip">{visible(task.title)}</span>
        <span class="clip muted">
          <span class={`phone-only ${tone}`}>{state} · </span>
          <Sentence text={about.filter(Boolean).join(" · ")} />
        </span>
      </button>
      <span class="task-actions">
        {isUnstarted(task) && (
          <>
            <IconButton
              label="Move up"
              hotkey="["
              Icon={ArrowUp}
              disabled={!above}
              onClick={swap(above, task)}
            />
            <IconButton
              label="Move down"
              hotkey="]"
              Icon={ArrowDown}
              disabled={!below}
              onClick={swap(task, below)}
            />
          </>
        )}
        <span class="desk-only">
          {actionsFor(task).map(
            ({ run, ...appearance }) =>
              appearance.hotkey && (
                <IconButton
                  key={appearance.hotkey}
                  {...appearance}
                  confirm
                  onClick={() => run().catch(toastFailure)}
                />
              ),
          )}
        </span>
      </span>
      {task.leadId && (
        <Link href={tasksPath(task.leadId)} class="button quiet desk-only">
          Its lead
        </Link>
      )}
      {task.sessionId && (
        <Link href={`/agents/${task.sessionId}`} class="button quiet desk-only">
          Its agent
        </Link>
      )}
      <span class={`status desk-only ${tone}`}>{state}</span>
    </li>
  );
});
