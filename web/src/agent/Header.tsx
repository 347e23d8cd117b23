import {
  Archive,
  ArchiveRestore,
  ChevronLeft,
  CircleStop,
  Moon,
  Pencil,
  Play,
  RotateCw,
  Sun,
} from "lucide-preact";
import { useState } from "preact/hooks";
import { Link } from "wouter-preact";
import {
  AsleepTag,
  PollingTag,
  ProviderTag,
  SandboxTag,
  StatusIcon,
  StatusLabel,
} from "../agents/status";
import { api, call, withId } from "../api/client";
import type { Session } from "../api/types";
import { NodeTag } from "../hosts/marks";
import { useCommands } from "../keys/commands";
import { ProgressMark } from "../shipping/marks";
import { isPhone } from "../state/device";
import { groupedNeeds, membersOf } from "../state/needs";
import { hasEnded, hasFailedSetup } from "../state/sessions";
import { visible } from "../text/visible";
import { focusOnMount, useAction } from "../ui/hooks";
import { Modal } from "../ui/Modal";
import { Age, Problem } from "../ui/parts";
import { toast, toastFailure } from "../ui/toasts";
import { RUN_SETUP, resume, SKIP_SETUP } from "./resume";
import { putToSleep, wake } from "./sleep";

export function Header({ session }: { session: Session }) {
  const [asking, setAsking] = useState<"rename" | "archive">();
  const { run, busy, problem } = useAction();
  const target = withId(session.id);
  const archived = session.status === "archived";
  const isWorking = session.status === "running" || session.status === "blocked";
  const setupFailed = hasFailedSetup(session);
  const elsewhere = groupedNeeds.value.filter((card) =>
    membersOf(card).some((need) => need.session.id !== session.id),
  ).length;

  const post = (verb: "interrupt" | "restore") => () =>
    run(() => call(api.POST(`/api/sessions/{id}/${verb}`, target)));

  const start = (setup: boolean) => () => run(() => resume(session, { setup }));

  const archive = () =>
    run(async () => {
      setAsking(undefined);
      await call(api.DELETE("/api/sessions/{id}", target));
      const undo = () => call(api.POST("/api/sessions/{id}/restore", target)).catch(toastFailure);
      toast({ text: `Archived ${session.name}.`, undo });
    });

  const actions = [
    isWorking &&
      !session.external && {
        label: "Interrupt",
        keys: ". i",
        Icon: CircleStop,
        run: post("interrupt"),
      },
    setupFailed && { label: RUN_SETUP, keys: ". r", Icon: RotateCw, run: start(true) },
    hasEnded(session) &&
      !archived &&
      !session.external && {
        label: setupFailed ? SKIP_SETUP : "Resume",
        keys: setupFailed ? ". w" : ". r",
        Icon: Play,
        run: start(false),
      },
    session.asleep && {
      label: "Wake",
      keys: ". r",
      Icon: Sun,
      run: () => run(() => wake(session)),
    },
    session.reason === "finished" &&
      !session.asleep &&
      !session.external && {
        label: "Sleep",
        keys: ". s",
        Icon: Moon,
        run: () => run(() => putToSleep(session)),
      },
    { label: "Rename", keys: "F2", Icon: Pencil, run: () => setAsking("rename") },
    archived
      ? { label: "Restore", keys: ". r", Icon: ArchiveRestore, run: post("restore") }
      : {
          label: "Archive",
          keys: ". a",
          Icon: Archive,
          run: isWorking ? () => setAsking("archive") : archive,
        },
  ].filter((action) => action !== false);
  useCommands(actions.map((action) => ({ ...action, confirm: action.label !== "Rename" })));

  const close = () => setAsking(undefined);
  return (
    <header class="agent-header">
      <Link href="/" class="button quiet back">
        <ChevronLeft role="img" aria-label="Back to Needs you" />
        {elsewhere > 0 && <span class="badge">{elsewhere}</span>}
      </Link>
      <div class="agent-title">
        <h1 class="clip">{visible(session.name)}</h1>
        <p class="row">
          <StatusIcon session={session} />
          <StatusLabel session={session} />
          <Age since={session.archivedAt ?? session.statusSince} />
          <AsleepTag session={session} />
          <ProgressMark session={session} />
          <NodeTag session={session} />
          <PollingTag session={session} />
          {!session.external && !(isPhone.value && session.sandboxProfile === "trusted") && (
            <SandboxTag session={session} />
          )}
          <ProviderTag session={session} />
        </p>
      </div>
      {actions.map(({ label, keys, Icon, run }) => (
        <button
          type="button"
          key={label}
          class={label === RUN_SETUP ? "primary" : "quiet"}
          aria-label={label}
          title={`${label} (${keys.toUpperCase()})`}
          disabled={busy}
          onClick={run}
        >
          <Icon />
          <span class="desk-only">{label}</span>
        </button>
      ))}
      <Problem text={problem} />
      {asking === "rename" && <Rename session={session} onClose={close} />}
      {asking === "archive" && (
        <Modal label="Archive" onClose={close}>
          <div class="dialog-body stack">
            <h2>Archive {visible(session.name)}?</h2>
            <p>
              It has not finished. Archiving stops it and keeps its work, so you can restore it.
            </p>
            <div class="actions">
              <button type="button" class="primary" onClick={archive}>
                Stop and archive
              </button>
              <button type="button" class="quiet" onClick={close}>
                Cancel
              </button>
            </div>
          </div>
        </Modal>
      )}
    </header>
  );
}

function Rename({ session, onClose }: { session: Session; onClose(): void }) {
  const [name, setName] = useState(session.name);
  const { run, busy, problem } = useAction();
  const rename = () =>
    call(api.POST("/api/sessions/{id}/rename", { ...withId(session.id), body: { name } }));
  return (
    <Modal label="Rename" onClose={onClose}>
      <form
        class="dialog-body stack"
        onSubmit={(event) => {
          event.preventDefault();
          void run(() => rename().then(onClose));
        }}
      >
        <label class="field">
          Name
          <input
            ref={focusOnMount}
            required
            value={name}
            onFocus={(event) => event.currentTarget.select()}
            onInput={(event) => setName(event.currentTarget.value)}
          />
        </label>
        <Problem text={problem} />
        <div class="actions">
          <button type="submit" class="primary" disabled={busy}>
            Rename
          </button>
          <button type="button" class="quiet" onClick={onClose}>
            Cancel
          </button>
        </div>
      </form>
    </Modal>
  );
}
