import { Play, Square } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import { Link } from "wouter-preact";
import { api, call, withId } from "../api/client";
import type { Service, Session } from "../api/types";
import { needs } from "../state/needs";
import { visible } from "../text/visible";
import { useAction, useFetched, useOnReturn } from "../ui/hooks";
import { Empty, Problem } from "../ui/parts";
import { ServiceLog } from "./ServiceLog";
import "../styles/services.css";

const STATES: Record<Service["state"], { label: string; tone?: string; isAlive?: boolean }> = {
  stopped: { label: "Stopped" },
  starting: { label: "Starting", tone: "tone-running", isAlive: true },
  running: { label: "Running", tone: "tone-done", isAlive: true },
  "not-listening": { label: "Running without a port", tone: "tone-done", isAlive: true },
  exited: { label: "Exited" },
  failed: { label: "Failed", tone: "tone-failed" },
};

function stateText({ state, port, exitCode }: Service) {
  const { label } = STATES[state];
  if (state === "running") return `${label} on port ${port}`;
  return state === "failed" && exitCode !== null ? `${label} with exit code ${exitCode}` : label;
}

export function ServicesTab({ session }: { session: Session }) {
  const { data, problem, reload } = useFetched(session.id, () =>
    call(api.GET("/api/sessions/{id}/services", withId(session.id))),
  );
  // The session lists only the services that have been started, so a change there is only a cue.
  useEffect(reload, [JSON.stringify(session.services)]);
  useOnReturn(reload);
  const settings = `/settings/repo?repo=${encodeURIComponent(session.repoPath ?? "")}`;
  return (
    <div class="panel">
      <Problem text={problem} />
      {data?.length === 0 && (
        <Empty title="This repo has no services">
          <p>
            Name its dev server as the run command in{" "}
            <Link href={settings}>the repo's settings</Link>.
          </p>
        </Empty>
      )}
      <ul class="services">
        {data?.map((service) => (
          <ServiceRow key={service.name} session={session} service={service} onChange={reload} />
        ))}
      </ul>
    </div>
  );
}

interface RowProps {
  session: Session;
  service: Service;
  onChange(): void;
}

function ServiceRow({ session: { id }, service, onChange }: RowProps) {
  const { run, busy, problem } = useAction();
  const [logChoice, setLogChoice] = useState<boolean>();
  const { state } = service;
  const { tone = "", isAlive } = STATES[state];
  const name = visible(service.name);
  const showsLog = state !== "stopped" && (logChoice ?? state === "failed");
  const awaitsConsent = needs.value.some(
    ({ session, request }) => session.id === id && request?.input.topic === "run command",
  );

  // A refusal no longer applies once consent has been asked for, or the state has changed.
  const [wasTried, setWasTried] = useState(false);
  useEffect(() => {
    if (awaitsConsent || !busy) setWasTried(false);
  }, [awaitsConsent, state]);

  function toggle() {
    const params = { path: { id, name: service.name } };
    const path = `/api/sessions/{id}/services/{name}/${isAlive ? "stop" : "start"}` as const;
    setWasTried(!awaitsConsent);
    void run(() => call(api.POST(path, { params })).finally(onChange));
  }

  const [verb, Icon] = isAlive ? ["Stop", Square] : ["Start", Play];
  return (
    <li class="stack" aria-label={name}>
      <div class="row">
        <p class="grow row wrap">
          <b>{name}</b>
          <span class={`tag ${tone}`} role="status">
            {stateText(service)}
          </span>
        </p>
        {state !== "stopped" && (
          <button
            type="button"
            class="quiet"
            aria-expanded={showsLog}
            onClick={() => setLogChoice(!showsLog)}
          >
            Log
          </button>
        )}
        <button type="button" aria-label={`${verb} ${name}`} disabled={busy} onClick={toggle}>
          <Icon /> {verb}
        </button>
      </div>
      {awaitsConsent && !isAlive && (
        <p class="notice">The repo's services need your consent. Answer the card on this page.</p>
      )}
      {wasTried && <Problem text={problem} />}
      {showsLog && <ServiceLog id={id} service={service} isAlive={Boolean(isAlive)} />}
    </li>
  );
}
