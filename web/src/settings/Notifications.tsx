import { api, call } from "../api/client";
import { pushObstacle, turnOffPush, turnOnPush } from "../state/push";
import { count } from "../text/format";
import { useAction } from "../ui/hooks";
import { Problem, Sentence } from "../ui/parts";
import { toast } from "../ui/toasts";

async function sendTest() {
  const { sent, failures } = await call(api.POST("/api/notifications/test"));
  if (failures.length > 0) throw new Error(failures.join(" "));
  if (sent === 0) throw new Error("There is nowhere to send it. Turn notifications on first.");
  toast({ text: `Sent ${count(sent, "test notification")}.` });
}

export function Notifications({ pushed, onChange }: { pushed: boolean; onChange(): void }) {
  const { run, busy, problem } = useAction();
  const obstacle = pushObstacle();
  const toggle = () => run(() => (pushed ? turnOffPush() : turnOnPush()).then(onChange));
  return (
    <section class="stack">
      <h2>Notifications</h2>
      <p class="muted">
        One when an agent needs you or finishes, even with this page closed, and none for the agent
        you are looking at. They are {pushed ? "on" : "off"} for this device.
      </p>
      {obstacle && (
        <p class="notice">
          <Sentence text={obstacle} />
        </p>
      )}
      <div class="actions">
        {!obstacle && (
          <button
            type="button"
            class={pushed ? undefined : "primary"}
            disabled={busy}
            onClick={toggle}
          >
            Turn {pushed ? "off" : "on"} notifications
          </button>
        )}
        <button type="button" disabled={busy} onClick={() => run(sendTest)}>
          Send a test
        </button>
      </div>
      <Problem text={problem} />
    </section>
  );
}
