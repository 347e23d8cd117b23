import { useEffect, useRef, useState } from "preact/hooks";
import { ApiError, api, call } from "../api/client";
import type { Schemas } from "../api/types";
import { isVisible } from "../state/device";
import { connections } from "../state/stream";
import { useOnReturn } from "../ui/hooks";

export type Trial = Schemas["SetupTrial"];

const PATH = "/api/repos/setup/trial";
const RUNNING_POLL_MS = 500;
const IDLE_POLL_MS = 2_000;

/** The server keeps a trial only in memory, so one that it no longer knows has been cut short. */
const forgotten = (last: Trial | undefined): Trial | undefined =>
  last?.state === "running"
    ? { ...last, state: "failed", note: "The server restarted before it ended.", output: "" }
    : last;

/** Follow a repo's latest trial, whichever tab, device or command started it. */
export function useTrial(repo: string, isShown: boolean) {
  const params = { query: { repo } };
  const [trial, setTrial] = useState<Trial>();
  const [checks, setChecks] = useState(0);
  const latestCheck = useRef(0);

  async function check() {
    const mine = ++latestCheck.current;
    const update = await call(api.GET(PATH, { params })).then(
      (found) => () => found,
      (error) => (error instanceof ApiError && error.status === 404 ? forgotten : undefined),
    );
    if (mine !== latestCheck.current) return;
    if (update) setTrial(update);
    setChecks((n) => n + 1);
  }

  useEffect(() => void check(), [connections.value]);
  useOnReturn(check);
  const isRunning = trial?.state === "running";
  // No frame announces a trial, so a form that is shown keeps asking for a newer one.
  const pollMs = isRunning ? RUNNING_POLL_MS : isShown && isVisible.value && IDLE_POLL_MS;
  useEffect(() => {
    const timer = pollMs ? setTimeout(check, pollMs) : undefined;
    return () => clearTimeout(timer);
  }, [pollMs, checks]);

  return {
    trial,
    isRunning,
    isLoaded: checks > 0,
    check,
    // A start is refused while another tab's trial runs, and the check then finds that one.
    start: (body: Schemas["RepoSetup"]) => call(api.POST(PATH, { params, body })).finally(check),
    cancel: () => call(api.DELETE(PATH, { params })).finally(check),
  };
}
