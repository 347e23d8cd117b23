import type { FunctionComponent } from "preact";
import { Link } from "wouter-preact";
import { ProviderTag, reasonLabel, statusLabel } from "../agents/status";
import { asText } from "../api/json";
import type { AgentRequest, Answer } from "../api/types";
import { AttemptsLink } from "../attempts/AttemptsLink";
import { NodeNote, NodeTag } from "../hosts/marks";
import { LeadLink } from "../leads/LeadLink";
import { PreviewLinks } from "../previews/PreviewLinks";
import { QueueRequest } from "../queue/QueueRequest";
import { Collisions } from "../shipping/Collisions";
import type { Need } from "../state/needs";
import { hasFailedSetup, pathOf, repoName, subagents } from "../state/sessions";
import { changesPath } from "../state/shipping";
import { count } from "../text/format";
import { visible } from "../text/visible";
import { useAction } from "../ui/hooks";
import { memo } from "../ui/memo";
import { Age, ErrorBoundary, Problem } from "../ui/parts";
import { useSettled } from "../ui/steady";
import { answerAll } from "./answers";
import { Locked, Recipients, type RequestProps } from "./controls";
import { FailedSetup } from "./FailedSetup";
import { Group } from "./Group";
import { Host } from "./Host";
import { Question } from "./Question";
import { Dialog, Permission, Plan, Unknown } from "./requests";
import { Stuck } from "./Stuck";

// By the request's kind, or else by the type of its display.
const BODIES: Record<string, FunctionComponent<never>> = {
  host: Host,
  queue: QueueRequest,
  command: Permission,
  edit: Permission,
  other: Permission,
  question: Question,
  plan: Plan,
  dialog: Dialog,
};

const TOPICS = new Map([
  ["landing", "Not landed"],
  ["test command", "Needs consent"],
  ["run command", "Needs consent"],
  ["review", "Not approved"],
  ["shipping", "Not shipped"],
  ["pull request", "Pull request"],
  ["task", "Has a question"],
]);

function bodyFor({ kind, display }: AgentRequest) {
  const name = kind === "host" || kind === "queue" ? kind : display?.type;
  const isKnown = name !== "other" || kind === "permission";
  return ((isKnown && BODIES[name]) || Unknown) as FunctionComponent<RequestProps>;
}

interface Props extends Omit<Need, "key"> {
  id: string;
  answeredHere: { current: string[] };
}

export const Card = memo(NeedCard);

function NeedCard({ id, since, session, request, others, answeredHere }: Props) {
  const { run, busy, problem } = useAction();
  const topic = request?.kind === "dialog" ? TOPICS.get(asText(request.input.topic)) : undefined;
  const what = topic ?? (request ? reasonLabel(request.kind) : statusLabel(session));
  const subagent = subagents.value[session.id]?.find((a) => a.agentId === request?.agentId);
  const Body = request && bodyFor(request);
  const Standstill = hasFailedSetup(session) ? FailedSetup : Stuck;
  const hasFailed = session.reason === "error" || (!request && hasFailedSetup(session));

  const members = [{ key: id, since, session, request }, ...(others ?? [])];
  const recipients = members.map((each) => ({ ...each, id: each.request?.id ?? id }));
  const ids = recipients.map((each) => each.id);
  const isSettled = useSettled(ids);
  const agents = new Set(members.map((each) => each.session.id)).size;
  const name = agents > 1 ? count(agents, "agent") : visible(session.name);

  function act(action: () => Promise<unknown>, answered = ids) {
    answeredHere.current = answered;
    void run(action);
  }

  // A reason's form can be sent at any time, so a request that has only just joined is left open.
  function answer(body: Answer) {
    const seen = recipients.filter((each) => isSettled(each.id));
    if (seen.length === 0) return;
    act(
      () => answerAll(seen, body),
      seen.map((each) => each.id),
    );
  }

  return (
    <article class="card" data-item tabIndex={-1} aria-label={`${name}: ${what}`} aria-busy={busy}>
      <header>
        {agents > 1 ? (
          <strong class="group-size">{name}</strong>
        ) : (
          <Link href={pathOf(session)} class="card-agent clip" data-key="o">
            {name}
          </Link>
        )}
        <span class="muted clip grow card-repo">
          {session.repoPath && visible(repoName(session.repoPath))}
        </span>
        {agents === 1 && <ProviderTag session={session} />}
        {agents === 1 && <NodeTag session={session} />}
        <span class={`status ${hasFailed ? "tone-failed" : "tone-blocked"}`}>{what}</span>
        <Age since={since} />
      </header>
      {others ? <Group members={members} /> : <NodeNote session={session} />}
      {!others && request?.agentId && (
        <p class="muted">
          From the sub-agent{" "}
          {subagent && `“${visible(subagent.description ?? subagent.agentType)}”`}
        </p>
      )}
      <Locked.Provider value={busy}>
        <Recipients.Provider value={ids}>
          <ErrorBoundary>
            {Body ? (
              <Body session={session} request={request} answer={answer} act={act} />
            ) : (
              <Standstill session={session} act={act} />
            )}
          </ErrorBoundary>
        </Recipients.Provider>
      </Locked.Provider>
      {topic && request?.input.topic !== "run command" && (
        <p>
          <Link href={changesPath(session)}>See the changes</Link>
        </p>
      )}
      {agents === 1 && (
        <>
          <Collisions brief session={session} />
          <AttemptsLink session={session} />
          <LeadLink session={session} />
          <PreviewLinks session={session} />
        </>
      )}
      <Problem text={problem} />
    </article>
  );
}
