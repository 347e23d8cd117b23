import { Network } from "lucide-preact";
import { Link } from "wouter-preact";
import type { Session } from "../api/types";
import { sessions } from "../state/sessions";
import { visible } from "../text/visible";

export const tasksPath = (leadId: string) => `/agents/${leadId}/tasks`;

/** Leads from the agent of a task to the lead that added it. */
export function LeadLink({ session: { leadId } }: { session: Session }) {
  const lead = leadId && sessions.value.get(leadId);
  if (!lead) return null;
  return (
    <p class="preview-links lead-link">
      <Link href={tasksPath(lead.id)}>
        <Network /> <span class="clip">A task of {visible(lead.name)}</span>
      </Link>
    </p>
  );
}
