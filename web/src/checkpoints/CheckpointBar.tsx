import { GitFork, History } from "lucide-preact";
import { useState } from "preact/hooks";
import { Link } from "wouter-preact";
import type { Checkpoint, Session } from "../api/types";
import { Counts } from "../shipping/marks";
import { pathOf } from "../state/sessions";
import { count } from "../text/format";
import { visible } from "../text/visible";
import { ForkDialog, RewindDialog } from "./dialogs";
import { labelOf, titleOf } from "./useCheckpoints";

/** What a turn has changed, with the buttons that rewind to its end or fork from there. */
export function CheckpointBar(props: { session: Session; checkpoint: Checkpoint }) {
  const { session, checkpoint } = props;
  const [asking, setAsking] = useState<"rewind" | "fork">();
  const { changes, missing } = checkpoint;
  const label = labelOf(checkpoint);
  const close = () => setAsking(undefined);
  return (
    <div class="checkpoint row wrap">
      <strong>{titleOf(checkpoint)}</strong>
      <span class="grow muted">
        {missing && `Its files are missing. ${visible(missing)}`}
        {changes?.files === 0 && "No changes"}
        {changes && changes.files > 0 && (
          <Link
            class="row"
            href={`${pathOf(session)}/changes?turn=${checkpoint.id}`}
            title={visible(changes.paths.join("\n"))}
          >
            {count(changes.files, "file")}
            <Counts additions={changes.additions} deletions={changes.deletions} />
          </Link>
        )}
      </span>
      {session.status !== "archived" && (
        <button
          type="button"
          class="quiet"
          aria-label={`Rewind to ${label}`}
          onClick={() => setAsking("rewind")}
        >
          <History /> {checkpoint.onCurrentLine ? "Rewind" : "Return"}
        </button>
      )}
      <button
        type="button"
        class="quiet"
        aria-label={`Fork from ${label}`}
        disabled={Boolean(missing)}
        onClick={() => setAsking("fork")}
      >
        <GitFork /> Fork
      </button>
      {asking === "rewind" && <RewindDialog {...props} onClose={close} />}
      {asking === "fork" && <ForkDialog {...props} onClose={close} />}
    </div>
  );
}
