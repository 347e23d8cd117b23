import { Link } from "wouter-preact";
import { api, call, withId } from "../api/client";
import type { Rule, Schemas } from "../api/types";
import { Choice, Locked } from "../needs/controls";
import { useTitle } from "../shell/title";
import { repoName, sessions } from "../state/sessions";
import { moment, times } from "../text/format";
import { Exact, visible } from "../text/visible";
import { useAction } from "../ui/hooks";
import { Problem } from "../ui/parts";
import { toast, toastFailure } from "../ui/toasts";
import { addRules } from "./add";
import { RuleForm } from "./RuleForm";
import { useRules, useSuggestions } from "./useRules";
import "../styles/rules.css";

export function RulesView() {
  useTitle("Rules");
  const { data: rules, problem } = useRules();
  const suggested = useSuggestions();
  return (
    <div class="page">
      <div class="narrow settings rules">
        <h1>Rules</h1>
        <p class="muted">
          A rule answers permission requests for you. One that denies outranks any that allows.
        </p>
        <Problem text={problem ?? suggested.problem} />
        {Boolean(suggested.data?.length) && (
          <section class="stack" aria-label="Suggestions">
            <h2>Suggested from your answers</h2>
            <ul>
              {suggested.data?.map((each) => (
                <Suggestion key={[each.repoPath, ...each.patterns].join("\n")} {...each} />
              ))}
            </ul>
          </section>
        )}
        <section class="stack" aria-label="Your rules">
          <h2>Your rules</h2>
          {rules?.length === 0 && (
            <p class="muted">
              There are none yet. Choose “Always allow” on a card, or add one below.
            </p>
          )}
          <ul>
            {rules?.map((rule) => (
              <RuleRow key={rule.id} rule={rule} />
            ))}
          </ul>
        </section>
        <section class="stack">
          <h2>Add a rule</h2>
          <RuleForm />
        </section>
      </div>
    </div>
  );
}

const Pattern = ({ text }: { text: string }) => (
  <code>
    <Exact text={text} />
  </code>
);

function Scope({ repoPath, sessionId }: { repoPath: string | null; sessionId?: string | null }) {
  if (repoPath) return <span title={repoPath}>In {visible(repoName(repoPath))}</span>;
  if (!sessionId) return <>Everywhere</>;
  const name = sessions.value.get(sessionId)?.name ?? "an agent that is gone";
  return (
    <>
      For <Link href={`/agents/${sessionId}`}>{visible(name)}</Link>
    </>
  );
}

function Suggestion({ patterns, repoPath, summary }: Schemas["RuleSuggestion"]) {
  const { run, busy, problem } = useAction();
  const add = () =>
    addRules(...patterns.map((pattern) => ({ decision: "allow" as const, pattern, repoPath })));
  return (
    <li class="row">
      <div class="grow">
        {patterns.map((pattern) => (
          <p key={pattern}>
            <Pattern text={pattern} />
          </p>
        ))}
        <p class="muted">
          <Scope repoPath={repoPath} /> · {visible(summary)}
        </p>
        <Problem text={problem} />
      </div>
      <Locked.Provider value={busy}>
        <Choice onChoose={() => run(add)}>Add</Choice>
      </Locked.Provider>
    </li>
  );
}

function RuleRow({ rule }: { rule: Rule }) {
  const { id, decision, pattern, repoPath, sessionId, uses, lastUsedAt } = rule;
  const { run, busy, problem } = useAction();

  async function remove() {
    await call(api.DELETE("/api/rules/{id}", withId(id)));
    const undo = () => addRules({ decision, pattern, repoPath, sessionId }).catch(toastFailure);
    toast({ text: `Removed ${pattern}.`, undo });
  }

  return (
    <li class="row">
      <div class="grow">
        <p>
          <span class={`tag ${decision === "allow" ? "tone-done" : "tone-failed"}`}>
            {decision === "allow" ? "Allow" : "Deny"}
          </span>{" "}
          <Pattern text={pattern} />
        </p>
        <p class="muted">
          <Scope repoPath={repoPath} sessionId={sessionId} /> ·{" "}
          {lastUsedAt ? `Used ${times(uses)}, last on ${moment(lastUsedAt)}` : "Not used yet"}
        </p>
        <Problem text={problem} />
      </div>
      <Locked.Provider value={busy}>
        <Choice variant="quiet" onChoose={() => run(remove)}>
          Remove
        </Choice>
      </Locked.Provider>
    </li>
  );
}
