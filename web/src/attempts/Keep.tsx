import { api, call, withId } from "../api/client";
import type { Attempt } from "../api/types";
import { AgentNames } from "../shipping/AgentNames";
import { sessions } from "../state/sessions";
import { visible } from "../text/visible";
import { FormDialog } from "../ui/FormDialog";
import { Warnings } from "../ui/parts";

interface Props {
  id: string;
  attempt: Attempt;
  /** The attempts that would be archived. */
  others: Attempt[];
  onClose(): void;
}

export function Keep({ id, attempt: { sessionId, name }, others, onClose }: Props) {
  const working = others.filter((other) =>
    ["running", "blocked"].includes(sessions.value.get(other.sessionId)?.status ?? ""),
  );
  return (
    <FormDialog
      title={`Keep ${visible(name)}?`}
      submitLabel={others.length > 0 ? "Keep it and archive the rest" : "Keep it"}
      submit={() =>
        call(api.POST("/api/attempts/{id}/keep", { ...withId(id), body: { sessionId } }))
      }
      onClose={onClose}
    >
      {others.length > 0 && (
        <p>
          This archives <AgentNames ids={others.map((other) => other.sessionId)} />, and cancels any
          landing of that work. You can restore an archived attempt later.
        </p>
      )}
      <p class="muted">Nothing lands yet.</p>
      <Warnings texts={working.map((other) => `${other.name} has not finished, and will stop.`)} />
    </FormDialog>
  );
}
