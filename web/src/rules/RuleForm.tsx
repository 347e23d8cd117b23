import { api, call } from "../api/client";
import type { Rule } from "../api/types";
import { draftOf } from "../state/drafts";
import { repoName, unarchived } from "../state/sessions";
import { visible } from "../text/visible";
import { useAction, useFetched } from "../ui/hooks";
import { Problem } from "../ui/parts";
import { LITERAL, Select } from "../ui/Select";
import { Suggestions } from "../ui/Suggestions";
import { addRules } from "./add";

const SCOPES = { "": "In one repo", session: "For one agent", everywhere: "Everywhere" };
const EMPTY = { decision: "", pattern: "", scope: "", sessionId: "" };
type Draft = typeof EMPTY & { repoPath?: string };

export function RuleForm() {
  const draft = draftOf<Draft>("new-rule", EMPTY);
  const { run, busy, problem } = useAction();
  const repos = useFetched("repos", () => call(api.GET("/api/repos"))).data ?? [];
  const { decision, pattern, scope, sessionId } = draft.value;
  const repoPath = draft.value.repoPath ?? repos[0]?.path ?? "";
  const agents = unarchived.value.map(({ id, name, repoPath }) => [
    id,
    visible(`${name} (${repoName(repoPath)})`),
  ]);

  const bind = (field: keyof Draft) => ({
    value: { ...draft.value, repoPath }[field],
    onInput({ target }: Event) {
      draft.value = {
        ...draft.value,
        ...(repoPath && { repoPath }),
        [field]: (target as HTMLInputElement).value,
      };
    },
  });

  async function add() {
    // Without a repo or an agent, the server would make a rule for everywhere.
    if (scope === "" && !repoPath.trim()) throw new Error("Give the repo's path.");
    if (scope === "session" && !sessionId) throw new Error("Choose an agent.");
    await addRules({
      decision: (decision || "allow") as Rule["decision"],
      pattern: pattern.trim(),
      repoPath: scope === "" ? repoPath.trim() : undefined,
      sessionId: scope === "session" ? sessionId : undefined,
    });
    draft.value = { ...EMPTY, repoPath };
  }

  return (
    <form
      class="stack"
      onSubmit={(event) => {
        event.preventDefault();
        void run(add);
      }}
    >
      <div class="field-grid">
        <label class="field whole">
          Pattern
          <input required placeholder="Bash(pytest *)" {...LITERAL} {...bind("pattern")} />
        </label>
        <Select label="Decision" options={{ "": "Allow", deny: "Deny" }} {...bind("decision")} />
        <Select label="Scope" options={SCOPES} {...bind("scope")} />
        {scope === "" && (
          <label class="field">
            Repo
            <input
              required
              list="repos"
              placeholder="Its path on the server"
              {...LITERAL}
              {...bind("repoPath")}
            />
          </label>
        )}
        {scope === "session" && (
          <Select
            label="Agent"
            required
            options={{ "": "Choose one", ...Object.fromEntries(agents) }}
            {...bind("sessionId")}
          />
        )}
      </div>
      <p class="muted">
        Other examples are <code>Edit(src/**)</code> and <code>WebFetch(domain:example.com)</code>.
      </p>
      <Problem text={problem} />
      <div class="actions">
        <button type="submit" class="primary" disabled={busy}>
          Add the rule
        </button>
      </div>
      <Suggestions id="repos" values={repos.map(({ path }) => path)} />
    </form>
  );
}
