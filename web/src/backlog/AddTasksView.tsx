import { navigate } from "wouter-preact/use-browser-location";
import { api, call } from "../api/client";
import { AgentForm } from "../new/AgentForm";
import type { Draft } from "../new/draft";
import { stored } from "../state/stored";
import { count } from "../text/format";
import { toast } from "../ui/toasts";

const draft = stored<Draft>("new-tasks", {});
const inOrder = stored("new-tasks-in-order", false);

export const AddTasksView = () => (
  <AgentForm
    title="Add to the backlog"
    draft={draft}
    promptLabel="A task, or a checklist of them"
    promptHint={
      "- [ ] Add a parser for the config file\n- [ ] Test it\n- [ ] Describe it in the README"
    }
    defaultHostLabel="Here first, then the cluster"
    submitLabel="Add tasks"
    submit={async ({ prompt, ...fields }) => {
      const body = { ...fields, text: prompt, inOrder: inOrder.value };
      const { tasks, skipped } = await call(api.POST("/api/backlog/checklist", { body }));
      const left = `Left out ${count(skipped.length, "line")}: ${skipped.join(" / ").slice(0, 300)}`;
      const notes = tasks[0]?.startedFrom?.notes ?? [];
      toast({
        text: [`Added ${count(tasks.length, "task")}.`, ...notes, skipped.length ? left : ""].join(
          " ",
        ),
        failed: skipped.length > 0,
      });
      inOrder.value = false;
      navigate("/backlog");
    }}
  >
    <label class="check">
      <input
        type="checkbox"
        checked={inOrder.value}
        onChange={(event) => {
          inOrder.value = event.currentTarget.checked;
        }}
      />
      Each waits for the one before it, and starts from its work
    </label>
  </AgentForm>
);
