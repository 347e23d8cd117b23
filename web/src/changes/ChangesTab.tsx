import { AppWindow, Columns2, FileDiff, RefreshCw, Rows2 } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import { Link } from "wouter-preact";
import type { Session } from "../api/types";
import { TurnChoice } from "../checkpoints/TurnChoice";
import { labelOf, useCheckpoints } from "../checkpoints/useCheckpoints";
import { LeftBehind } from "../hosts/marks";
import { useCommands } from "../keys/commands";
import { PreviewFrame } from "../previews/PreviewFrame";
import { Collisions } from "../shipping/Collisions";
import { LandingBox } from "../shipping/LandingBox";
import { Counts } from "../shipping/marks";
import { PullRequestBox } from "../shipping/PullRequestBox";
import { isWide } from "../state/device";
import { changesPath, landingOrFailureOf } from "../state/shipping";
import { stored } from "../state/stored";
import { baseName, count } from "../text/format";
import { visible } from "../text/visible";
import { IconButton } from "../ui/IconButton";
import { useListQuery } from "../ui/ListTools";
import { Empty, Problem, Sentence } from "../ui/parts";
import { VerdictBox } from "../verification/VerdictBox";
import { Actions } from "./Actions";
import { Files, type JumpTarget } from "./Files";
import { ReviewBox } from "./ReviewBox";
import { useDiff, useLastLook } from "./useDiff";
import "../styles/shipping.css";
import "../styles/changes.css";

const sideBySide = stored("side-by-side", false);

function toggleSides() {
  sideBySide.value = !sideBySide.value;
}

export function ChangesTab({ session }: { session: Session }) {
  const { params, set } = useListQuery();
  const port = Number(params.get("preview")) || undefined;
  const showPreview = (chosen?: number) => set("preview", String(chosen ?? ""));
  const canPreview = session.listening.length > 0 && session.status !== "archived";
  return (
    <div class="with-preview">
      <Changes
        session={session}
        roomy={isWide.value && !port}
        onPreview={canPreview && !port ? () => showPreview(session.listening[0]) : undefined}
      />
      {port && <PreviewFrame session={session} port={port} onChoose={showPreview} />}
    </div>
  );
}

interface Props {
  session: Session;
  roomy: boolean;
  /** Omitted if there is no preview to open. */
  onPreview?(): void;
}

function Changes({ session, roomy, onPreview }: Props) {
  const { params, set } = useListQuery();
  const wanted = params.get("since") ?? undefined;
  const { checkpoints } = useCheckpoints(session);
  const turn = checkpoints.find((each) => each.changes && each.id === params.get("turn"));
  const { diff, since, head, problem, busy, outdated, reload, loadWhole, showWholeFile } = useDiff(
    session,
    turn?.changes?.since ?? wanted,
    turn?.snapshot ?? params.get("head") ?? undefined,
  );
  const [jumpTarget, setJumpTarget] = useState<JumpTarget>();
  const jumpTo = (path: string, line?: number) => setJumpTarget({ path, line });
  const { review, pullRequest } = session;
  const landing = landingOrFailureOf(session);
  const lastLook = useLastLook(session, diff?.head) ?? undefined;
  const split = sideBySide.value && roomy;
  const reviewed = review && (review.head === diff?.head || (review.current && !outdated && !head));
  const showAll = () => (wanted ? set("since", "") : reload());
  const showSince = (commit = "") => (commit === wanted ? reload() : set("since", commit));

  // Scroll to the top, where a newly started landing, pull request or review is shown.
  const started = `${landing?.id} ${pullRequest?.number} ${review?.state === "running"}`;
  useEffect(() => {
    if (document.activeElement?.closest(".changes-actions"))
      document.querySelector(".changes .panel")?.scrollTo(0, 0);
  }, [started]);

  // An undone landing brings its changes back into the diff, though no file has changed.
  useEffect(() => {
    if (landing?.state === "undone" && diff) reload();
  }, [landing?.state]);

  useCommands([
    { label: "Show the latest changes", keys: "u", run: reload },
    { label: "Side by side, or in one column", keys: "|", run: toggleSides },
  ]);

  const total = (key: "additions" | "deletions") =>
    diff?.files.reduce((sum, file) => sum + file[key], 0) ?? 0;
  const readOnly = Boolean(head) || session.status === "archived";
  const boxes = head ? (
    <p class="notice">
      {turn ? (
        `These are the changes of ${labelOf(turn)}, which are`
      ) : (
        <>
          This is the snapshot <code>{head.slice(0, 12)}</code>, which is
        </>
      )}{" "}
      only to be read. <Link href={changesPath(session)}>See the agent's work as it is now</Link>
    </p>
  ) : (
    <>
      <LeftBehind session={session} />
      {readOnly && Boolean(diff?.files.length) && (
        <p class="notice">This agent is archived. Restore it to land its work from here.</p>
      )}
      <Collisions session={session} />
      {landing && (
        <LandingBox
          landing={landing}
          label="Landing"
          title={`Landing on ${visible(baseName(landing.baseBranch))}`}
        />
      )}
      {pullRequest && <PullRequestBox session={session} pull={pullRequest} />}
      <VerdictBox session={session} diff={diff} isDiffOutdated={outdated} jumpTo={jumpTo} />
      {review && (
        <ReviewBox
          session={session}
          review={review}
          diff={reviewed ? diff : undefined}
          jumpTo={jumpTo}
        />
      )}
    </>
  );

  return (
    <div class="changes" aria-busy={busy}>
      <div class="changes-tools">
        {!turn && (
          <div class="filters">
            <button type="button" class="quiet" aria-pressed={!wanted} onClick={showAll}>
              All<span class="desk-only"> changes</span>
            </button>
            <button
              type="button"
              class="quiet"
              aria-pressed={Boolean(wanted)}
              disabled={!wanted && !lastLook}
              onClick={() => showSince(wanted ?? lastLook)}
            >
              Since your last look
            </button>
          </div>
        )}
        <TurnChoice checkpoints={checkpoints} chosen={turn} onChoose={(id) => set("turn", id)} />
        <span class="muted grow total">
          {diff && (
            <>
              <span class="desk-only">{count(diff.files.length, "file")}</span>
              <Counts additions={total("additions")} deletions={total("deletions")} />
            </>
          )}
        </span>
        {onPreview && <IconButton label="Show the preview" Icon={AppWindow} onClick={onPreview} />}
        {roomy && (
          <IconButton
            label={split ? "Show in one column" : "Show side by side"}
            Icon={split ? Rows2 : Columns2}
            onClick={toggleSides}
          />
        )}
        <IconButton label="Show the latest changes" Icon={RefreshCw} onClick={reload} />
      </div>
      <Problem text={problem} />
      <div class="outdated" aria-live="polite">
        {outdated && (
          <div class="toast">
            <p>The work has changed.</p>
            <button type="button" onClick={() => showSince(diff?.head)}>
              Show what is new
            </button>
            <button type="button" class="quiet" onClick={showAll}>
              Show all
            </button>
          </div>
        )}
      </div>
      {diff ? (
        <Files
          session={session}
          diff={diff}
          findings={reviewed ? review.findings : []}
          split={split}
          readOnly={readOnly}
          roomy={roomy}
          jumpTarget={jumpTarget}
          jumpTo={jumpTo}
          loadWhole={loadWhole}
          showWholeFile={showWholeFile}
        >
          {boxes}
          {diff.note && (
            <p class="notice">
              <Sentence text={diff.note} />
            </p>
          )}
          {diff.files.length === 0 && turn && <Empty icon={<FileDiff />} title="No changes" />}
          {diff.files.length === 0 && !turn && (
            <Empty icon={<FileDiff />} title={since ? "Nothing is new" : "No changes"}>
              {since
                ? "The files are as they were at your last look."
                : `The workspace holds nothing that ${visible(baseName(session.baseBranch ?? "its base"))} lacks.`}
            </Empty>
          )}
        </Files>
      ) : (
        <div class="panel">{problem ? boxes : <p class="empty">Reading the changes…</p>}</div>
      )}
      {diff && !readOnly && (
        <Actions session={session} diff={diff} hasWork={Boolean(since) || diff.files.length > 0} />
      )}
    </div>
  );
}
