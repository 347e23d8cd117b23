import { Circle, CircleCheck, CirclePlay, CircleSlash } from "lucide-preact";
import type { ComponentChildren } from "preact";
import type { Step } from "../api/types";
import { Exact } from "../text/visible";

export const STEP_STATES = {
  pending: { label: "To do", Icon: Circle, tone: "muted" },
  active: { label: "In progress", Icon: CirclePlay, tone: "tone-running" },
  done: { label: "Done", Icon: CircleCheck, tone: "tone-done" },
  skipped: { label: "Skipped", Icon: CircleSlash, tone: "muted" },
};

interface Props {
  steps: Step[];
  control?(step: Step): ComponentChildren;
}

/** Steps in full: their details are part of what is approved. */
export function StepList({ steps, control }: Props) {
  return (
    <ol class="step-list">
      {steps.map((step) => {
        const { label, Icon, tone } = STEP_STATES[step.status];
        return (
          <li key={step.id} class={step.status}>
            <Icon class={tone} role="img" aria-label={label} />
            <div class="grow">
              <p class="step-title">
                <Exact text={step.title} />
              </p>
              {step.detail && (
                <p class="muted">
                  <Exact text={step.detail} />
                </p>
              )}
            </div>
            {control?.(step)}
          </li>
        );
      })}
    </ol>
  );
}
