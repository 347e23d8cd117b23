import { Link } from "wouter-preact";
import type { Session } from "../api/types";
import { ForkedFrom } from "../checkpoints/ForkedFrom";
import { LeftBehind } from "../hosts/marks";
import { PERMISSION_MODES, SANDBOXES } from "../new/choices";
import { isMixedFleet, isUnusual, providerTitle } from "../state/providers";
import { repoName } from "../state/sessions";
import { baseName, dollars, moment } from "../text/format";
import { LongText } from "../text/LongText";
import { visible } from "../text/visible";
import { Sentence } from "../ui/parts";
import { StartedFrom } from "./StartedFrom";
import { usePermissionMode } from "./usePermissionMode";

/** `default` is an older name of the mode `manual`. */
const modeLabel = (mode: string) => PERMISSION_MODES[mode === "default" ? "manual" : mode] ?? mode;

function permissionsText(atStart: string | null, reported: string | undefined) {
  const first = atStart && modeLabel(atStart);
  if (!reported) return first && `${first}, when it started`;
  const now = modeLabel(reported);
  return first && first !== now ? `${now}. It started with “${first}”.` : now;
}

export function Details({ session }: { session: Session }) {
  const sandbox = SANDBOXES[session.sandboxProfile];
  const reportedMode = usePermissionMode(session);
  const facts = {
    Repo: session.repoPath && repoName(session.repoPath),
    "Sub-folder": session.subfolder,
    Branch: session.branch,
    "Checked out": session.branchNote,
    [session.startedFrom ? "Base" : "Started from"]:
      session.baseBranch && baseName(session.baseBranch),
    "Agent CLI":
      isUnusual(session) || isMixedFleet.value ? providerTitle(session.agentProvider) : null,
    Model: session.model,
    Effort: session.effort,
    Permissions: permissionsText(session.permissionMode, reportedMode),
    Sandbox: session.external ? null : `${sandbox.label}. ${sandbox.about}`,
    Host: session.host === "local" ? null : session.host,
    Node: session.node,
    "Warm start": session.warmNote,
    "Keeps going": session.keepGoing ? "Yes, while approved steps are left" : null,
    Reviewer: [session.reviewPlans && "Its plans", session.autoReview && "Its finished work"]
      .filter(Boolean)
      .join(". "),
    "At the end": session.autoLand
      ? "Lands if the tests pass"
      : session.autoPr
        ? "Opens a pull request"
        : null,
    Cost: session.costUsd === null ? null : dollars(session.costUsd),
    Budget: session.budgetUsd === null ? null : dollars(session.budgetUsd),
    Context: session.contextPct === null ? null : `${Math.round(session.contextPct)}% full`,
    Started: moment(session.createdAt),
  };
  return (
    <div class="panel details">
      <LeftBehind session={session} />
      {session.statusNote && session.host === "local" && !session.repoIsGone && (
        <p class="notice">
          <Sentence text={session.statusNote} />
        </p>
      )}
      <dl>
        {session.forkedFrom ? (
          <ForkedFrom session={session} />
        ) : (
          session.startedFrom && <StartedFrom from={session.startedFrom} />
        )}
        {session.scheduleId && (
          <div>
            <dt>Started by</dt>
            <dd>
              <Link href={`/backlog/schedules/${session.scheduleId}`}>Its schedule</Link>
            </dd>
          </div>
        )}
        {Object.entries(facts).map(
          ([name, value]) =>
            value && (
              <div key={name}>
                <dt>{name}</dt>
                <dd>{value === session.branchNote ? <Sentence text={value} /> : visible(value)}</dd>
              </div>
            ),
        )}
      </dl>
      {Object.entries({ Prompt: session.prompt, Workspace: session.worktreePath }).map(
        ([name, text]) =>
          text && (
            <details key={name}>
              <summary>{name}</summary>
              <LongText text={text} />
            </details>
          ),
      )}
    </div>
  );
}
