import { Link } from "wouter-preact";
import { StatusIcon, statusLabel } from "../agents/status";
import type { Session, Task } from "../api/types";
import { appearanceOf, isUnstarted } from "../backlog/tasks";
import { useBacklog } from "../backlog/useBacklog";
import { landingAppearance } from "../shipping/marks";
import { needs } from "../state/needs";
import { pathOf, sessions } from "../state/sessions";
import { landingOf } from "../state/shipping";
import { visible } from "../text/visible";
import { Empty, Problem, Sentence } from "../ui/parts";
import "../styles/leads.css";

/** The tasks that a lead has added. */
export function TasksTab({ session }: { session: Session }) {
  const { tasks, status, problem } = useBacklog();
  const own = tasks.filter(({ leadId }) => leadId === session.id);
  return (
    <section class="panel" aria-label="Tasks">
      <Problem text={problem} />
      {status && own.length === 0 && (
        <Empty title="No tasks yet">Those that this lead adds to the backlog show here.</Empty>
      )}
      <ul class="lead-tasks">
        {own.map((task) => (
          <Row key={task.id} task={task} />
        ))}
      </ul>
    </section>
  );
}

function Row({ task }: { task: Task }) {
  const agent = isUnstarted(task) ? undefined : sessions.value.get(task.sessionId ?? "");
  const landing = agent && task.state === "done" && landingOf(agent);
  const { label, Icon, ...appearance } = landing ? landingAppearance(landing) : appearanceOf(task);
  const tone = landing ? `tone-${appearance.tone}` : appearance.tone;
  const asks = agent && needs.value.some(({ session }) => session.id === agent.id);
  const state = task.paused && isUnstarted(task) ? "Paused" : label;
  return (
    <li>
      <Link href={agent ? pathOf(agent) : `/backlog?task=${task.id}`} class="agent-row" data-item>
        {asks ? <StatusIcon session={agent} /> : <Icon class={tone} />}
        <span class="agent-name" data-key="o">
          <span class="clip">{visible(task.title)}</span>
        </span>
        <span class={`status ${asks ? "tone-blocked" : tone}`}>
          {asks ? statusLabel(agent) : state}
        </span>
        <span class="agent-activity">
          <span class="clip">
            {task.note ? <Sentence text={task.note} /> : visible(agent?.activity ?? "")}
          </span>
        </span>
      </Link>
    </li>
  );
}
