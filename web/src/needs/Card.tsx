import type { FunctionComponent } from "preact";
import { Link } from "wouter-preact";
import { ProviderTag, reasonLabel, statusLabel } from "../agents/status";
import { api, call, messageOf, withId } from "../api/client";
import { asText } from "../api/json";
import type { AgentRequest, Answer } from "../api/types";
import { AttemptsLink } from "../attempts/AttemptsLink";
import { NodeNote, NodeTag } from "../hosts/marks";
import { PreviewLinks } from "../previews/PreviewLinks";
import { QueueRequest } from "../queue/QueueRequest";
import { Collisions } from "../shipping/Collisions";
import type { Need } from "../state/needs";
import { hasFailedSetup, pathOf, repoName, subagents } from "../state/sessions";
import { changesPath } from "../state/shipping";
import { visible } from "../text/visible";
import { useAction } from "../ui/hooks";
import { memo } from "../ui/memo";
import { Age, ErrorBoundary, Problem } from "../ui/parts";
import { toast } from "../ui/toasts";
import { Locked, type RequestProps } from "./controls";
import { FailedSetup } from "./FailedSetup";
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

const hasClosed = (id: string) =>
  api.GET("/api/requests/{id}", withId(id)).then(
    ({ response }) => response.status === 409,
    () => false,
  );

interface Props extends Omit<Need, "key"> {
  id: string;
  answeredHere: { current: string | undefined };
}

export const Card = memo(NeedCard);

function NeedCard({ id, since, session, request, answeredHere }: Props) {
  const { run, busy, problem } = useAction();
  const topic = request?.kind === "dialog" ? TOPICS.get(asText(request.input.topic)) : undefined;
  const what = topic ?? (request ? reasonLabel(request.kind) : statusLabel(session));
  const subagent = subagents.value[session.id]?.find((a) => a.agentId === request?.agentId);
  const Body = request && bodyFor(request);
  const Standstill = hasFailedSetup(session) ? FailedSetup : Stuck;
  const hasFailed = session.reason === "error" || (!request && hasFailedSetup(session));

  function act(action: () => Promise<unknown>) {
    answeredHere.current = id;
    void run(action);
  }

  const answer = (body: Answer) =>
    act(async () => {
      try {
        await call(api.POST("/api/requests/{id}/answer", { ...withId(id), body }));
      } catch (error) {
        if (!(await hasClosed(id))) throw error;
        // Use a toast, because this card is being removed and cannot show the error.
        toast({ text: `${session.name}: ${messageOf(error)}`, failed: true });
      }
    });

  return (
    <article
      class="card"
      data-item
      tabIndex={-1}
      aria-label={`${visible(session.name)}: ${what}`}
      aria-busy={busy}
    >
      <header>
        <Link href={pathOf(session)} class="card-agent clip" data-key="o">
          {visible(session.name)}
        </Link>
        <span class="muted clip grow card-repo">
          {session.repoPath && visible(repoName(session.repoPath))}
        </span>
        <ProviderTag session={session} />
        <NodeTag session={session} />
        <span class={`status ${hasFailed ? "tone-failed" : "tone-blocked"}`}>{what}</span>
        <Age since={since} />
      </header>
      <NodeNote session={session} />
      {request?.agentId && (
        <p class="muted">
          From the sub-agent{" "}
          {subagent && `“${visible(subagent.description ?? subagent.agentType)}”`}
        </p>
      )}
      <Locked.Provider value={busy}>
        <ErrorBoundary>
          {Body ? (
            <Body session={session} request={request} answer={answer} act={act} />
          ) : (
            <Standstill session={session} act={act} />
          )}
        </ErrorBoundary>
      </Locked.Provider>
      {topic && request?.input.topic !== "run command" && (
        <p>
          <Link href={changesPath(session)}>See the changes</Link>
        </p>
      )}
      <Collisions brief session={session} />
      <AttemptsLink session={session} />
      <PreviewLinks session={session} />
      <Problem text={problem} />
    </article>
  );
}
