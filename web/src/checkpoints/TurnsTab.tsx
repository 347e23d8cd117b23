import { GitFork } from "lucide-preact";
import { useState } from "preact/hooks";
import type { Session } from "../api/types";
import { useCommands } from "../keys/commands";
import { visible } from "../text/visible";
import { Age, Problem } from "../ui/parts";
import { Bisect } from "./Bisect";
import { CheckpointBar } from "./CheckpointBar";
import { ForkDialog } from "./dialogs";
import { useCheckpoints } from "./useCheckpoints";

/** Every checkpoint, including those that a rewind has left behind. */
export function TurnsTab({ session }: { session: Session }) {
  const { checkpoints, problem } = useCheckpoints(session);
  const [isForking, setForking] = useState(false);
  const fork = { label: "Fork as it is now", keys: ". f", run: () => setForking(true) };
  useCommands([fork]);
  return (
    <section class="panel" aria-label="Turns">
      <div class="conversation">
        <ol class="checkpoints">
          {checkpoints.map((checkpoint) => (
            <li key={checkpoint.id} aria-current={checkpoint.isCurrent && "step"}>
              <CheckpointBar session={session} checkpoint={checkpoint} />
              <p class="row muted">
                <code>{checkpoint.id}</code>
                {checkpoint.isCurrent && <span class="tag">Current</span>}
                {!checkpoint.onCurrentLine && <span class="tag">Rewound</span>}
                <span class="clip grow">{visible(checkpoint.prompt)}</span>
                <Age since={checkpoint.createdAt} />
              </p>
            </li>
          ))}
        </ol>
        <Problem text={problem} />
        <button type="button" onClick={fork.run}>
          <GitFork /> {fork.label}
        </button>
        <Bisect session={session} checkpoints={checkpoints} />
      </div>
      {isForking && <ForkDialog session={session} onClose={() => setForking(false)} />}
    </section>
  );
}
