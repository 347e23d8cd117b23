import { useTitle } from "../shell/title";
import { sessions } from "../state/sessions";
import { AgentList } from "./AgentList";
import { FirstStep } from "./FirstStep";

export function AgentsView() {
  useTitle("All agents");
  if (sessions.value.size === 0) return <FirstStep />;
  return (
    <div class="page">
      <h1>All agents</h1>
      <AgentList />
    </div>
  );
}
