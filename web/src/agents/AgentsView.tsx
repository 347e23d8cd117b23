import { Search } from "lucide-preact";
import { overlay } from "../keys/keyboard";
import { useTitle } from "../shell/title";
import { sessions } from "../state/sessions";
import { AgentList } from "./AgentList";
import { FirstStep } from "./FirstStep";

export function AgentsView() {
  useTitle("All agents");
  if (sessions.value.size === 0) return <FirstStep />;
  return (
    <div class="page">
      <header class="row titled">
        <h1 class="grow">All agents</h1>
        <button
          type="button"
          class="quiet"
          onClick={() => {
            overlay.value = "palette";
          }}
        >
          <Search /> Search history
        </button>
      </header>
      <AgentList />
    </div>
  );
}
