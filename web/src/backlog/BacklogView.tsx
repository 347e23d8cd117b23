import { ListTodo } from "lucide-preact";
import { useMemo, useState } from "preact/hooks";
import { Link } from "wouter-preact";
import { api, call } from "../api/client";
import type { Schemas, Task } from "../api/types";
import { useCommands } from "../keys/commands";
import { SchedulesLink } from "../schedules/SchedulesLink";
import { useTitle } from "../shell/title";
import { Intake } from "../shipping/Intake";
import { isUnusual, providerTitle, USUAL_PROVIDER } from "../state/providers";
import { repoName } from "../state/sessions";
import { matches } from "../text/format";
import { ListTools, useListQuery } from "../ui/ListTools";
import { Empty, Problem, Sentence } from "../ui/parts";
import { toastFailure } from "../ui/toasts";
import { TaskDialog } from "./TaskDialog";
import { TaskList } from "./TaskList";
import { isUnstarted } from "./tasks";
import { useBacklog } from "./useBacklog";

const STEP = 100;
const FILTERS = { "": "Open", failed: "Failed", done: "Done", cancelled: "Cancelled", all: "All" };

const fits = (state: string, filter: string) =>
  filter ? filter === "all" || filter === state : state !== "done" && state !== "cancelled";

/** One provider's limit holds only its own tasks. */
function holdText({ paused, hold, heldProviders }: Schemas["BacklogStatus"], tasks: Task[]) {
  if (paused) return "Nothing new starts. The backlog is paused.";
  const held = Object.keys(heldProviders);
  const inUse = [USUAL_PROVIDER, ...tasks.filter(isUnstarted).map((task) => task.agentProvider)];
  if (held.length === 0 || inUse.every((name) => held.includes(name))) {
    return hold && `Nothing new starts. ${hold}`;
  }
  return `No task starts with ${held.map(providerTitle).join(" or ")}. ${hold}`;
}

export function BacklogView() {
  useTitle("Backlog");
  const { tasks, byId, status, problem, reload } = useBacklog();
  const { query, filter, provider, params, set } = useListQuery();
  const [limit, setLimit] = useState(STEP);
  const found = useMemo(
    () =>
      tasks.filter(
        (t) =>
          (!provider || t.agentProvider === provider) &&
          (!query || matches(query, t.title, repoName(t.repoPath), t.note)),
      ),
    [tasks, query, provider],
  );
  const withState = (filter: string) => found.filter(({ state }) => fits(state, filter));
  const listed = withState(filter);
  const opened = byId.get(params.get("task") ?? "");

  const verb = status?.paused ? "Resume" : "Pause";
  const toggle = () =>
    call(api.POST(status?.paused ? "/api/backlog/resume" : "/api/backlog/pause"))
      .then(() => tasks.length || reload()) // An empty backlog produces no stream event, so reload.
      .catch(toastFailure);
  useCommands([{ label: `${verb} the backlog`, run: toggle }]);

  if (!status)
    return (
      <div class="page">
        <Problem text={problem} />
      </div>
    );
  const hold = holdText(status, tasks);
  return (
    <div class="page backlog">
      <header class="row">
        <h1>Backlog</h1>
        <span class="muted grow clip">
          {status.running} of {status.maxAgents} <span class="desk-only">agents </span>running
        </span>
        <button type="button" aria-label={`${verb} the backlog`} onClick={toggle}>
          {verb}
        </button>
        <Link href="/backlog/add" class="button primary">
          Add tasks
        </Link>
      </header>
      {hold && (
        <p class="notice">
          <Sentence text={hold} />
        </p>
      )}
      <SchedulesLink />
      <Intake />
      {tasks.length === 0 ? (
        <Empty icon={<ListTodo />} title="Hand over a list of tasks">
          Paste a checklist, and agents work through it a few at a time.
        </Empty>
      ) : (
        <>
          <ListTools
            noun="tasks"
            filters={FILTERS}
            providers={tasks.map((task) => task.agentProvider)}
            countOf={(name) => withState(name).length}
          />
          <TaskList
            tasks={listed.slice(0, limit)}
            byId={byId}
            namesProviders={tasks.some(isUnusual)}
            onOpen={(id) => set("task", id)}
          />
          {listed.length === 0 && (
            <Empty title={query || filter ? "No tasks match" : "No tasks are left"} />
          )}
        </>
      )}
      {listed.length > limit && (
        <button type="button" onClick={() => setLimit(limit + STEP)}>
          Show more ({(listed.length - limit).toLocaleString("en")} left)
        </button>
      )}
      {opened && (
        <TaskDialog
          key={opened.id}
          task={opened}
          tasks={tasks}
          byId={byId}
          onClose={() => set("task", "")}
        />
      )}
    </div>
  );
}
