import { CircleCheck } from "lucide-preact";
import { AgentList } from "../agents/AgentList";
import { FirstStep } from "../agents/FirstStep";
import { SuggestionsHint } from "../rules/SuggestionsHint";
import { Ready } from "../shipping/Ready";
import { groupedNeeds, needs, unreadCount } from "../state/needs";
import { unarchived } from "../state/sessions";
import { awaitsReview } from "../state/shipping";
import { count } from "../text/format";
import { Empty } from "../ui/parts";
import { TrialMerges } from "../verification/TrialMerges";
import { Cards } from "./Cards";

export function HomeView() {
  const waiting = groupedNeeds.value;
  if (unarchived.value.length + waiting.length === 0) return <FirstStep />;
  const ready = unarchived.value.filter(
    (session) => awaitsReview(session) && !session.openRequests,
  );
  const running = unarchived.value.filter(({ status }) => status === "running").length;
  return (
    <div class="home">
      <section class="page" aria-labelledby="needs-you">
        <h1 id="needs-you">
          Needs you {waiting.length > 0 && <span class="badge">{waiting.length}</span>}
          {needs.value.length > waiting.length && (
            <small class="muted">
              {count(waiting.length, "card")} for {needs.value.length} requests
            </small>
          )}
        </h1>
        <Cards needs={waiting} />
        {waiting.length === 0 && ready.length > 0 && (
          <p class="muted">No agent waits for an answer.</p>
        )}
        {waiting.length + ready.length === 0 && (
          <Empty icon={<CircleCheck class="tone-done" />} title="Nothing needs you">
            {count(running, "agent")} running
            {unreadCount.value > 0 && `, ${unreadCount.value} finished since you looked`}
          </Empty>
        )}
        <SuggestionsHint />
        <TrialMerges />
        <Ready sessions={ready} />
      </section>
      <section class="page" aria-labelledby="all-agents">
        <h2 id="all-agents">All agents</h2>
        <AgentList />
      </section>
    </div>
  );
}
