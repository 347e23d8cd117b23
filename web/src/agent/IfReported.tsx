import type { ComponentChildren } from "preact";
import { Link } from "wouter-preact";
import type { Feature, Session } from "../api/types";
import { isUnusual, knownProviders, lacks, providerTitle } from "../state/providers";
import { pathOf } from "../state/sessions";
import { visible } from "../text/visible";
import { Empty } from "../ui/parts";

const SUBJECTS = {
  conversation: "its conversation",
  events: "its prompts and tool calls",
  subagents: "its sub-agents",
  usage: "its tokens or their cost",
} satisfies Partial<Record<Feature, string>>;

export type Reported = keyof typeof SUBJECTS;

/** Stands in for a tab that shows something which the agent's CLI does not report. */
export function IfReported(props: {
  session: Session;
  feature?: Reported;
  children: ComponentChildren;
}) {
  const { session, feature, children } = props;
  if (feature && isUnusual(session) && !knownProviders()) return <div class="panel" />;
  if (!feature || !lacks(session, feature)) return <>{children}</>;
  const title = visible(providerTitle(session.agentProvider));
  return (
    <div class="panel">
      <Empty title={`${title} does not report ${SUBJECTS[feature]}`}>
        <Link href={`${pathOf(session)}/terminal`}>See its terminal</Link>
      </Empty>
    </div>
  );
}
