import { X } from "lucide-preact";
import { api, call, withId } from "../api/client";
import { plainOutput, WholeOutput } from "../shipping/TestOutput";
import { Exact } from "../text/visible";
import { useFetched } from "../ui/hooks";
import { IconButton } from "../ui/IconButton";
import { Modal } from "../ui/Modal";
import { Problem } from "../ui/parts";

/** A test run's command, and what it printed. */
export function RunOutput({ id }: { id: string }) {
  const { data, problem } = useFetched(id, () => call(api.GET("/api/test-runs/{id}", withId(id))));
  return (
    <div class="test-output" aria-busy={!data && !problem}>
      <Problem text={problem} />
      {data && (
        <>
          <code class="muted">
            $ <Exact text={data.command} />
          </code>
          {data.output.trim() ? (
            <WholeOutput text={plainOutput(data.output)} />
          ) : (
            <p class="muted">It printed nothing.</p>
          )}
        </>
      )}
    </div>
  );
}

export interface ShownRun {
  id: string;
  title: string;
}

/** The same in a dialog, for places that have no room for it. */
export function RunDialog({ run, onClose }: { run: ShownRun; onClose(): void }) {
  return (
    <Modal label={run.title} onClose={onClose}>
      <div class="dialog-body stack">
        <div class="row">
          <h2 class="grow">{run.title}</h2>
          <IconButton label="Close" Icon={X} onClick={onClose} />
        </div>
        <RunOutput id={run.id} />
      </div>
    </Modal>
  );
}
