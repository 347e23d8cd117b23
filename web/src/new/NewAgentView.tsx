import { navigate } from "wouter-preact/use-browser-location";
import { api, call } from "../api/client";
import { adopt, pathOf } from "../state/sessions";
import { stored } from "../state/stored";
import { toast } from "../ui/toasts";
import { AgentForm } from "./AgentForm";
import type { Draft } from "./draft";

const draft = stored<Draft>("new-agent", {});

export const NewAgentView = () => (
  <AgentForm
    title="New agent"
    draft={draft}
    promptLabel="Prompt"
    promptHint="What should it do?"
    defaultHostLabel="Default"
    submitLabel="Start agent"
    submit={async (body) => {
      const session = await call(api.POST("/api/sessions", { body }));
      adopt(session);
      if (session.startedFrom?.notes.length) toast({ text: session.startedFrom.notes.join(" ") });
      navigate(pathOf(session));
    }}
  />
);
