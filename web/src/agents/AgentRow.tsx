import { useComputed } from "@preact/signals";
import { GitFork, ListChecks, Mail, Network, SquareTerminal } from "lucide-preact";
import { Link } from "wouter-preact";
import type { Session } from "../api/types";
import { AttemptsLink } from "../attempts/AttemptsLink";
import { NodeNote, NodeTag } from "../hosts/marks";
import { PreviewLinks } from "../previews/PreviewLinks";
import { Collisions } from "../shipping/Collisions";
import { ProgressMark } from "../shipping/marks";
import { isUnread } from "../state/needs";
import { hasEnded, pathOf, subagents } from "../state/sessions";
import { count, dollars } from "../text/format";
import { visible } from "../text/visible";
import { memo } from "../ui/memo";
import { Age, Sentence } from "../ui/parts";
import { ActivityGraph } from "./ActivityGraph";
import { AsleepTag, PollingTag, ProviderTag, SandboxTag, StatusIcon, StatusLabel } from "./status";

export const AgentRow = memo(Row);

function Row({ session, depth }: { session: Session; depth: number }) {
  const { queue, costUsd, contextPct } = session;
  const step = session.status === "running" && queue?.approved && queue.current;
  return (
    <li class={depth ? "under-lead" : undefined} style={{ "--depth": depth }}>
      <Link href={pathOf(session)} class="agent-row" data-item>
        <StatusIcon session={session} />
        <span class="agent-name" data-key="o">
          <span class="clip">{visible(session.name)}</span>
          {isUnread(session) && (
            <span
              class="unread"
              role="img"
              aria-label="Unread"
              title="Not looked at since it finished"
            />
          )}
        </span>
        <StatusLabel session={session} />
        <span class="agent-activity">
          <span class="clip grow">
            {session.liveSubagents > 0 ? <LiveSubagents id={session.id} /> : null}
            {step && `${visible(step)} · `}
            {hasEnded(session) && session.activity ? (
              <Sentence text={session.activity} />
            ) : (
              visible(session.activity ?? session.prompt.slice(0, 200))
            )}
          </span>
          {session.liveSubagents > 0 && (
            <span class="tag">
              <GitFork /> {count(session.liveSubagents, "sub-agent")}
            </span>
          )}
          {session.backgroundCommands.length > 0 && (
            <span class="tag">
              <SquareTerminal /> {count(session.backgroundCommands.length, "background command")}
            </span>
          )}
          {queue && queue.total > 0 && (
            <span class="tag" title={visible(queue.current ?? "No steps are left")}>
              <ListChecks /> {queue.done}/{queue.total} steps
            </span>
          )}
          {session.canDelegate && (
            <span class="tag">
              <Network /> {session.openTasks ? count(session.openTasks, "open task") : "Lead"}
            </span>
          )}
          {session.queuedMessages > 0 && (
            <span class="tag">
              <Mail /> {session.queuedMessages} queued
            </span>
          )}
          {session.openRequests > 0 &&
            session.status !== "blocked" &&
            session.reason !== "finished" && <span class="tag tone-blocked">Needs you</span>}
          <AsleepTag session={session} />
          <ProgressMark session={session} />
          <ProviderTag session={session} />
          <NodeTag session={session} />
          <PollingTag session={session} />
          {session.sandboxProfile !== "trusted" && <SandboxTag session={session} />}
        </span>
        <span class="agent-usage">
          {contextPct !== null && <span>{Math.round(contextPct)}% context</span>}
          <span class="cost">{costUsd !== null && dollars(costUsd)}</span>
        </span>
        <ActivityGraph id={session.id} />
        <Age since={session.archivedAt ?? session.statusSince} />
      </Link>
      <Collisions brief session={session} />
      <AttemptsLink session={session} />
      <PreviewLinks session={session} />
      <NodeNote session={session} />
    </li>
  );
}

function LiveSubagents({ id }: { id: string }) {
  const names = useComputed(() =>
    (subagents.value[id] ?? [])
      .filter((agent) => agent.endedAt === undefined)
      .map((agent) => visible(agent.description ?? agent.agentType))
      .join(", "),
  );
  return <>{names} · </>;
}
