import { Ban, Check, CircleDashed, Square, X } from "lucide-preact";
import type { Schemas } from "../api/types";

export type Outcome = Schemas["CallOutcome"]["status"] | "open";

const APPEARANCES = {
  ok: { Icon: Check, tone: "tone-done", label: "Succeeded" },
  error: { Icon: X, tone: "tone-failed", label: "Failed" },
  denied: { Icon: Ban, tone: "tone-blocked", label: "Denied" },
  interrupted: { Icon: Square, tone: "muted", label: "Interrupted" },
  open: { Icon: CircleDashed, tone: "muted", label: "No result" },
};

/** How a tool call ended. */
export function OutcomeIcon({ outcome }: { outcome: Outcome }) {
  const { Icon, tone, label } = APPEARANCES[outcome];
  return <Icon class={tone} aria-label={label} role="img" />;
}
