import { navigate } from "wouter-preact/use-browser-location";
import { api, call } from "../api/client";
import type { Schemas } from "../api/types";
import { KeyHint, MOD } from "../keys/Keys";
import { useTitle } from "../shell/title";
import { isPhone } from "../state/device";
import { adopt, pathOf } from "../state/sessions";
import { stored } from "../state/stored";
import { visible } from "../text/visible";
import { focusOnMount, useAction, useFetched, useSettled } from "../ui/hooks";
import { Problem } from "../ui/parts";
import { EFFORTS, MODELS, PERMISSION_MODES } from "./choices";
import { SandboxChoice } from "./SandboxChoice";

type Field =
  | "repoPath"
  | "baseBranch"
  | "prompt"
  | "name"
  | "model"
  | "effort"
  | "permissionMode"
  | "sandboxProfile"
  | "allowedHosts";

const MAX_RECENT = 6;
const LITERAL = { autocomplete: "off", autocapitalize: "off", spellcheck: false } as const;

const draft = stored<Partial<Record<Field, string>>>("new-agent", {});

function change(fields: typeof draft.value) {
  draft.value = { ...draft.value, ...fields };
}

const bind = (field: Field) => ({
  value: draft.value[field] ?? "",
  onInput: (event: Event) => change({ [field]: (event.target as HTMLInputElement).value }),
});

const chooseRepo = (repoPath: string) => change({ repoPath, baseBranch: "" });

async function start(repoPath: string) {
  const { prompt = "", allowedHosts = "", ...options } = draft.value;
  const given = Object.entries(options).map(([key, value]) => [key, value.trim() || undefined]);
  const body: Schemas["NewSession"] = { ...Object.fromEntries(given), repoPath, prompt };
  if (options.sandboxProfile === "autonomous") {
    body.allowedHosts = allowedHosts.split(/[\s,]+/).filter(Boolean);
  }
  const session = await call(api.POST("/api/sessions", { body }));
  // The sandbox and the mode start afresh, so that a loose one is never carried over unnoticed.
  draft.value = { repoPath, model: options.model ?? "", effort: options.effort ?? "" };
  adopt(session);
  navigate(pathOf(session));
}

export function NewAgentView() {
  useTitle("New agent");
  const { run, busy, problem } = useAction();
  const recent = useFetched("repos", () => call(api.GET("/api/repos"))).data ?? [];
  const typed = draft.value.repoPath ?? recent[0]?.path ?? "";
  const repo = useSettled(typed.trim(), 250);
  const branches = useFetched(repo, async () =>
    repo ? call(api.GET("/api/repos/branches", { params: { query: { repo } } })) : undefined,
  ).data;
  const autonomous = draft.value.sandboxProfile === "autonomous";

  return (
    <div class="page">
      <form
        class="stack narrow"
        onSubmit={(event) => {
          event.preventDefault();
          void run(() => start(typed.trim()));
        }}
        onKeyDown={(event) => {
          if (event.key === "Enter" && (event.metaKey || event.ctrlKey))
            event.currentTarget.requestSubmit();
        }}
      >
        <h1>New agent</h1>
        <label class="field">
          Prompt
          <textarea
            ref={isPhone.value ? undefined : focusOnMount}
            rows={5}
            placeholder="What should it do?"
            {...bind("prompt")}
          />
        </label>
        <div class="field-grid">
          <label class="field whole">
            Repo
            <input
              required
              list="repos"
              placeholder="Its path on the server"
              {...LITERAL}
              value={typed}
              onInput={(event) => chooseRepo(event.currentTarget.value)}
            />
          </label>
          {recent.length > 0 && (
            <div class="row wrap recent whole">
              <span class="muted">Recent</span>
              {recent.slice(0, MAX_RECENT).map(({ path, name }) => (
                <button
                  type="button"
                  key={path}
                  class="quiet"
                  title={path}
                  aria-pressed={path === typed}
                  onClick={() => chooseRepo(path)}
                >
                  {visible(name)}
                </button>
              ))}
            </div>
          )}
          <label class="field half">
            Start from branch
            <input
              list="branches"
              placeholder={branches?.current ?? "The current one"}
              {...LITERAL}
              {...bind("baseBranch")}
            />
          </label>
          <label class="field half">
            Name
            <input placeholder="From the prompt" {...LITERAL} {...bind("name")} />
          </label>
          <label class="field">
            Model
            <input list="models" placeholder="Default" {...LITERAL} {...bind("model")} />
          </label>
          <Select label="Effort" field="effort" options={EFFORTS} />
          {!autonomous && (
            <Select label="Permission mode" field="permissionMode" options={PERMISSION_MODES} />
          )}
        </div>
        <SandboxChoice
          repo={branches?.path}
          chosen={draft.value.sandboxProfile ?? ""}
          onChoose={(sandboxProfile) =>
            change(
              sandboxProfile === "autonomous"
                ? { sandboxProfile, permissionMode: "" }
                : { sandboxProfile },
            )
          }
        />
        {autonomous && (
          <label class="field">
            More hosts that it may reach
            <input
              placeholder="pypi.org, example.com:8443"
              {...LITERAL}
              {...bind("allowedHosts")}
            />
          </label>
        )}
        <Problem text={problem} />
        <div class="actions">
          <button type="submit" class="primary" disabled={busy}>
            {busy ? "Starting…" : "Start agent"} <KeyHint keys={`${MOD} Enter`} />
          </button>
        </div>
        <Suggestions id="repos" values={recent.map(({ path }) => path)} />
        <Suggestions id="branches" values={branches?.branches ?? []} />
        <Suggestions id="models" values={MODELS} />
      </form>
    </div>
  );
}

function Select({
  label,
  field,
  options,
}: {
  label: string;
  field: Field;
  options: Record<string, string>;
}) {
  return (
    <label class="field">
      {label}
      <select {...bind(field)}>
        {Object.entries({ "": "Default", ...options }).map(([value, text]) => (
          <option key={value} value={value}>
            {text}
          </option>
        ))}
      </select>
    </label>
  );
}

function Suggestions({ id, values }: { id: string; values: string[] }) {
  return (
    <datalist id={id}>
      {values.map((value) => (
        <option key={value} value={value} />
      ))}
    </datalist>
  );
}
