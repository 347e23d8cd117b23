// The fields that run one task several times, and the request that they make.
import type { Signal } from "@preact/signals";
import type { Provider, Schemas } from "../api/types";
import { visible } from "../text/visible";
import { LITERAL, Select } from "../ui/Select";
import { Suggestions } from "../ui/Suggestions";
import type { Body } from "./draft";
import { providerOptions } from "./ProviderChoice";

/** What one attempt has of its own. The list of them is empty for a single agent. */
export type AttemptDraft = Partial<Record<"agentProvider" | "model" | "addedPrompt", string>>;

const COUNTS = [2, 3, 4, 5, 6, 7, 8];

export const attemptsBodyOf = (body: Body, drafts: AttemptDraft[]): Schemas["NewAttempts"] => ({
  ...body,
  autoLand: undefined,
  autoPr: undefined,
  attempts: drafts.map(({ agentProvider, model, addedPrompt }) => ({
    agentProvider: agentProvider || undefined,
    model: model?.trim() || undefined,
    prompt: addedPrompt?.trim() ? `${body.prompt.trim()}\n\n${addedPrompt}`.trim() : undefined,
  })),
});

interface Props {
  attempts: Signal<AttemptDraft[]>;
  providers: Provider[];
  /** The provider that the rest of the form has chosen. */
  shared: Provider | undefined;
}

export function AttemptFields({ attempts, providers, shared }: Props) {
  const drafts = attempts.value;
  const typed = (event: Event) => (event.target as HTMLInputElement).value;

  function setCount(event: Event) {
    attempts.value = Array.from({ length: Number(typed(event)) }, (_, n) => drafts[n] ?? {});
  }

  function fieldsOf(draft: AttemptDraft, n: number) {
    const { agentProvider = "", model = "", addedPrompt = "" } = draft;
    const provider = agentProvider ? providers.find(({ name }) => name === agentProvider) : shared;
    const clis = providerOptions(providers);
    if (agentProvider) clis[agentProvider] ??= visible(agentProvider);
    function change(fields: AttemptDraft) {
      attempts.value = attempts.value.with(n, { ...attempts.value[n], ...fields });
    }
    return (
      <fieldset key={n} class="attempt-fields">
        <legend>Attempt {n + 1}</legend>
        <div class="field-grid">
          <div class="half">
            <Select
              label="Agent CLI"
              options={{ "": "As above", ...clis }}
              value={agentProvider}
              onInput={(event) => change({ agentProvider: typed(event), model: "" })}
            />
          </div>
          <label class="field half">
            Model
            <input
              list={`models-${n}`}
              placeholder={provider === shared ? "As above" : "Default"}
              {...LITERAL}
              value={model}
              onInput={(event) => change({ model: typed(event) })}
            />
          </label>
          <label class="field whole">
            Add to the prompt
            <textarea
              rows={2}
              placeholder="Optional"
              value={addedPrompt}
              onInput={(event) => change({ addedPrompt: typed(event) })}
            />
          </label>
        </div>
        <Suggestions id={`models-${n}`} values={provider?.models ?? []} />
      </fieldset>
    );
  }

  return (
    <>
      <label class="field">
        Attempts
        <select value={drafts.length} onInput={setCount}>
          <option value={0}>One</option>
          {COUNTS.map((n) => (
            <option key={n} value={n}>
              {n}, to compare
            </option>
          ))}
        </select>
      </label>
      {drafts.length > 0 && (
        <p class="muted">
          Each attempt is an agent of its own, and costs as much. You keep one, and then land it.
        </p>
      )}
      {drafts.map(fieldsOf)}
    </>
  );
}
