import { GitMerge, GitPullRequest, MessageSquare, ScanEye } from "lucide-preact";
import type { FunctionComponent } from "preact";
import { useState } from "preact/hooks";
import type { Diff, Session } from "../api/types";
import { useCommands } from "../keys/commands";
import { isQueued, landingOf } from "../state/shipping";
import { baseName, count } from "../text/format";
import { visible } from "../text/visible";
import {
  AskForReview,
  type DialogProps,
  OpenPullRequest,
  SendComments,
  writtenFor,
} from "./dialogs";
import { Land } from "./Land";

interface Props {
  session: Session;
  diff: Diff;
  hasWork: boolean;
}

export function Actions({ session, diff, hasWork }: Props) {
  const [asking, setAsking] = useState<{ Dialog: FunctionComponent<DialogProps> }>();
  const { review, pullRequest: pull } = session;
  const landing = landingOf(session);
  const written = writtenFor(session).length;
  const pushing = pull?.state === "open";
  const landed = landing?.state === "landed" && landing.head === diff.head;
  const actions = [
    {
      label: written ? `Send ${count(written, "comment")}` : "Comment",
      short: written ? `Send ${written}` : "",
      keys: "m",
      Icon: MessageSquare,
      Dialog: SendComments,
      primary: written > 0,
    },
    {
      label: "Ask the reviewer",
      short: "Reviewer",
      keys: ". v",
      Icon: ScanEye,
      Dialog: AskForReview,
      disabled: !hasWork || review?.state === "running",
    },
    {
      label: pushing ? `Push to #${pull.number}` : "Open a pull request",
      short: pushing ? "Push" : "Pull request",
      keys: ". p",
      Icon: GitPullRequest,
      Dialog: OpenPullRequest,
      disabled: !hasWork || landed || (pushing && pull.head === diff.head),
    },
    {
      label: `Land on ${visible(baseName(session.baseBranch ?? "the base"))}`,
      short: "Land",
      keys: ". l",
      Icon: GitMerge,
      Dialog: Land,
      primary: written === 0 && !pushing,
      disabled: !hasWork || landed || (landing && isQueued(landing)),
    },
  ].map((action) => ({ ...action, run: () => setAsking(action) }));
  useCommands(actions.filter(({ disabled }) => !disabled));

  return (
    <div class="changes-actions">
      {actions.map(({ label, short, keys, Icon, primary, disabled, run }) => (
        <button
          type="button"
          key={keys}
          class={primary && !disabled ? "primary" : undefined}
          aria-label={label}
          title={`${label} (${keys.toUpperCase()})`}
          disabled={disabled}
          onClick={run}
        >
          <Icon />
          <span class="clip long">{label}</span>
          {short && <span class="short">{short}</span>}
        </button>
      ))}
      {asking && (
        <asking.Dialog session={session} diff={diff} onClose={() => setAsking(undefined)} />
      )}
    </div>
  );
}
