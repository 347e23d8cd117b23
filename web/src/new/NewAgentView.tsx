import { navigate } from "wouter-preact/use-browser-location";
import { api, call } from "../api/client";
import { comparisonPath } from "../attempts/AttemptsLink";
import { adopt, pathOf } from "../state/sessions";
import { stored } from "../state/stored";
import { toast } from "../ui/toasts";
import { AgentForm } from "./AgentForm";
import { type AttemptDraft, attemptsBodyOf } from "./AttemptFields";
import type { Body, Draft } from "./draft";

const draft = stored<Draft>("new-agent", {});
const attempts = stored<AttemptDraft[]>("new-attempts", []);

async function startAgent(body: Body) {
  const session = await call(api.POST("/api/sessions", { body }));
  adopt(session);
  if (session.startedFrom?.notes.length) toast({ text: session.startedFrom.notes.join(" ") });
  navigate(pathOf(session));
}

async function startAttempts(shared: Body) {
  const body = attemptsBodyOf(shared, attempts.value);
  const { id } = await call(api.POST("/api/attempts", { body }));
  attempts.value = [];
  navigate(comparisonPath(id));
}

export function NewAgentView() {
  const count = attempts.value.length;
  return (
    <AgentForm
      title="New agent"
      draft={draft}
      attempts={attempts}
      promptLabel="Prompt"
      promptHint="What should it do?"
      defaultHostLabel="Default"
      submitLabel={count ? `Start ${count} attempts` : "Start agent"}
      submit={count ? startAttempts : startAgent}
    />
  );
}
