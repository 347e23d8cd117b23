import { useState } from "preact/hooks";
import { navigate } from "wouter-preact/use-browser-location";
import { api, call, withId } from "../api/client";
import type { Checkpoint, Session } from "../api/types";
import { draftOf } from "../state/drafts";
import { lacks, providerTitle, useProviders } from "../state/providers";
import { adopt, pathOf } from "../state/sessions";
import { visible } from "../text/visible";
import { FormDialog } from "../ui/FormDialog";
import { LITERAL } from "../ui/Select";
import { Suggestions } from "../ui/Suggestions";
import { toast } from "../ui/toasts";
import { labelOf } from "./useCheckpoints";

const PARTS = {
  both: "The files and the conversation",
  files: "Only the files",
  conversation: "Only the conversation",
};
type Part = keyof typeof PARTS;

/** Puts a prompt into the message box, in place of one that an earlier rewind has put there. */
function offer(sessionId: string, prompt: string) {
  const offered = draftOf(`offered:${sessionId}`, "");
  const draft = draftOf(`message:${sessionId}`, "");
  const own = draft.value === offered.value ? "" : draft.value;
  draft.value = [own, prompt].filter(Boolean).join("\n\n");
  offered.value = prompt;
}

export function RewindDialog(props: { session: Session; checkpoint: Checkpoint; onClose(): void }) {
  const { session, checkpoint, onClose } = props;
  const [chosen, setChosen] = useState<Part>(checkpoint.missing ? "conversation" : "both");
  const onlyFiles = lacks(session, "conversation");
  const label = labelOf(checkpoint);

  async function submit() {
    const body = {
      checkpoint: checkpoint.id,
      only: onlyFiles || chosen === "both" ? null : chosen,
    };
    const { nextPrompt, notes } = await call(
      api.POST("/api/sessions/{id}/rewind", { ...withId(session.id), body }),
    );
    offer(session.id, nextPrompt ?? "");
    const next = nextPrompt ? "The prompt that followed is in the message box." : "";
    toast({ text: [`Rewound to ${label}.`, ...notes, next].join(" ") });
  }

  return (
    <FormDialog title={`Rewind to ${label}`} submitLabel="Rewind" submit={submit} onClose={onClose}>
      {onlyFiles ? (
        <p class="notice">
          Only the files go back. {visible(providerTitle(session.agentProvider))} will still
          remember the later turns.
        </p>
      ) : (
        <label class="field">
          What goes back
          <select value={chosen} onInput={(event) => setChosen(event.currentTarget.value as Part)}>
            {Object.entries(PARTS).map(([value, text]) => (
              <option key={value} value={value}>
                {text}
              </option>
            ))}
          </select>
        </label>
      )}
      <p class="muted">
        Later turns and your own edits are kept under Turns, where you can return to them. Ignored
        files and anything outside the workspace do not go back.
        {!onlyFiles && " The agent restarts, which ends its background commands."}
      </p>
    </FormDialog>
  );
}

/** Without a checkpoint, it forks the session as it is now. */
export function ForkDialog(props: { session: Session; checkpoint?: Checkpoint; onClose(): void }) {
  const { session, checkpoint, onClose } = props;
  const [fields, setFields] = useState({
    prompt: "",
    name: "",
    model: "",
    agentProvider: session.agentProvider,
  });
  const providers = useProviders();
  const others = providers.filter((each) => each.installed && each.name !== session.agentProvider);
  const isSame = fields.agentProvider === session.agentProvider;
  const bind = (key: keyof typeof fields) => ({
    value: fields[key],
    onInput({ currentTarget }: Event) {
      const { value } = currentTarget as HTMLInputElement;
      setFields((old) => ({ ...old, [key]: value }));
    },
  });

  async function submit() {
    const body = {
      ...fields,
      checkpoint: checkpoint?.id,
      name: fields.name.trim() || null,
      model: fields.model.trim() || null,
    };
    const fork = await call(api.POST("/api/sessions/{id}/fork", { ...withId(session.id), body }));
    adopt(fork);
    navigate(pathOf(fork));
  }

  const title = checkpoint ? `Fork from ${labelOf(checkpoint)}` : "Fork as it is now";
  return (
    <FormDialog title={title} submitLabel="Fork" submit={submit} onClose={onClose}>
      <label class="field">
        First prompt (optional)
        <textarea rows={3} {...bind("prompt")} />
      </label>
      <label class="field">
        Name (optional)
        <input {...LITERAL} {...bind("name")} />
      </label>
      {others.length > 0 && (
        <label class="field">
          Agent CLI
          <select {...bind("agentProvider")}>
            {[session.agentProvider, ...others.map((each) => each.name)].map((name) => (
              <option key={name} value={name}>
                {visible(providerTitle(name))}
              </option>
            ))}
          </select>
        </label>
      )}
      <label class="field">
        Model
        <input
          {...LITERAL}
          {...bind("model")}
          list="fork-models"
          placeholder={(isSame && session.model) || "Default"}
        />
      </label>
      <Suggestions
        id="fork-models"
        values={providers.find((each) => each.name === fields.agentProvider)?.models ?? []}
      />
      <p class="muted">
        The new agent gets a workspace of its own with these files, and{" "}
        {isSame && !lacks(session, "conversation")
          ? "a copy of the conversation"
          : "what Shepherd knows of the conversation, as text"}
        . It does not land by itself.
      </p>
    </FormDialog>
  );
}
