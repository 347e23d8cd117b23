import type { Signal } from "@preact/signals";
import { ChevronDown, ChevronRight, FoldVertical, UnfoldVertical, Zap } from "lucide-preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Diff, FileDiff } from "../api/types";
import { Counts, Mark } from "../shipping/marks";
import { Exact } from "../text/visible";
import { useAction } from "../ui/hooks";
import { IconButton } from "../ui/IconButton";
import { Problem } from "../ui/parts";
import type { Drafts } from "./drafts";
import { Lines, Remark, type Remarks, STEP_ROWS } from "./Lines";
import { hunksOnly, rowsOf } from "./patch";

export const STATUSES = {
  added: "Added",
  modified: "Changed",
  deleted: "Deleted",
  renamed: "Renamed",
};
const MODES: Record<string, string> = {
  "100644": "a plain file",
  "100755": "an executable",
  "120000": "a symbolic link",
  "160000": "a submodule",
};

export function notesOn(file: FileDiff): string[] {
  const [before, after] = [file.oldMode, file.newMode].map((mode) => MODES[mode ?? ""]);
  const notes = [];
  if (before && after && before !== after) notes.push(`It was ${before}, and is now ${after}.`);
  else if (file.submodule) notes.push("A submodule. Only the commit that it points to is shown.");
  else if (after === MODES["120000"] || (!before && after === MODES["100755"]))
    notes.push(`It is ${after}.`);
  if (file.binary) notes.push("A binary file, which is not shown.");
  if (notes.length || file.patch || file.truncated) return notes;
  return [file.status === "renamed" ? "Its content is the same." : "An empty file."];
}

interface Props extends Remarks {
  diff: Diff;
  file: FileDiff;
  drafts?: Signal<Drafts>;
  split: boolean;
  /** Render it immediately, so that the browser's search can find its text. */
  early: boolean;
  collides: boolean;
  viewed: boolean;
  /** Changes each time the user asks to jump to this file. */
  jumpTarget?: { line?: number };
  onViewed(file: FileDiff, viewed: boolean): void;
  loadWhole(file: FileDiff): Promise<void>;
  showWholeFile(file: FileDiff, isWanted: boolean): Promise<void>;
}

export function File(props: Props) {
  const { file, findings, collides, viewed, jumpTarget, onViewed } = props;
  const box = useRef<HTMLElement>(null);
  const [opened, setOpened] = useState<boolean>();
  const [near, setNear] = useState(props.early);
  const open = opened ?? !viewed;
  const rows = rowsOf(file);

  // Later files are rendered only as they near the viewport, so that a large diff opens quickly.
  useEffect(() => {
    if (near || !box.current) return;
    const watcher = new IntersectionObserver(
      (entries) => entries.some((entry) => entry.isIntersecting) && setNear(true),
      { root: box.current.closest(".panel"), rootMargin: "1200px" },
    );
    watcher.observe(box.current);
    return () => watcher.disconnect();
  }, [near]);

  useEffect(() => {
    if (!jumpTarget) return;
    setNear(true);
    setOpened(true);
    requestAnimationFrame(() => {
      const finding = box.current?.querySelector(`[data-finding="${jumpTarget.line}"]`);
      box.current?.focus({ preventScroll: true });
      (finding ?? box.current)?.scrollIntoView({ block: finding ? "center" : "start" });
    });
  }, [jumpTarget]);

  function fold(change: () => void) {
    const top = box.current?.getBoundingClientRect().top ?? 0;
    // Without this, collapsing a file from its middle would leave the view far below it.
    if (top < (box.current?.closest(".panel")?.getBoundingClientRect().top ?? 0))
      box.current?.scrollIntoView();
    change();
  }

  const wholeFile = useAction();
  const isWhole = hunksOnly.has(file);
  const hasUnchangedLines =
    ["modified", "renamed"].includes(file.status) &&
    !(file.binary || file.submodule || file.truncated);
  const toggleWhole = () =>
    fold(() => {
      setOpened(true);
      void wholeFile.run(() => props.showWholeFile(file, !isWhole));
    });

  const pickLine = () =>
    box.current?.querySelector<HTMLElement>(":is(.added, .removed) > [data-line]")?.focus();

  // Typing a comment in one file, or an update to the session, must not re-render every file.
  const split = props.split && file.additions > 0 && file.deletions > 0;
  const lines = useMemo(
    () => <Lines {...props} split={split} />,
    [props.diff, file, split, props.drafts, JSON.stringify([props.comments, findings])],
  );

  const Chevron = open ? ChevronDown : ChevronRight;
  return (
    <section
      ref={box}
      class="file"
      data-item
      tabIndex={-1}
      aria-label={file.path}
      data-path={file.path}
    >
      <header>
        <button
          type="button"
          class="file-name"
          data-key="o"
          aria-expanded={open}
          onClick={() => fold(() => setOpened(!open))}
        >
          <Chevron />
          <code>
            <FileName file={file} />
          </code>
        </button>
        {collides && <Mark label="Collides" tone="blocked" Icon={Zap} />}
        {file.status !== "modified" && <span class="tag desk-only">{STATUSES[file.status]}</span>}
        <Counts {...file} />
        {hasUnchangedLines && (
          <IconButton
            label={isWhole ? "Show only the changes" : "Show the whole file"}
            Icon={isWhole ? FoldVertical : UnfoldVertical}
            hotkey="w"
            onClick={toggleWhole}
          />
        )}
        <label class="check muted">
          <input
            type="checkbox"
            data-key="v"
            checked={viewed}
            onChange={() =>
              fold(() => {
                setOpened(undefined);
                onViewed(file, !viewed);
              })
            }
          />
          Viewed
        </label>
        <button type="button" hidden data-key="c" onClick={pickLine} />
      </header>
      {open && (
        <>
          <Problem text={wholeFile.problem} />
          {notesOn(file).map((note) => (
            <p key={note} class="file-note">
              {note}
            </p>
          ))}
          {findings
            .filter(({ line }) => !rows.some((row) => row.new === line))
            .map((finding, n) => (
              <Remark key={n} finding={finding} located />
            ))}
          {file.truncated && <TooLarge {...props} />}
          {near ? (
            rows.length > 0 && lines
          ) : (
            <div
              style={{ height: `calc(${Math.min(rows.length, STEP_ROWS)} * var(--line-height))` }}
            />
          )}
        </>
      )}
    </section>
  );
}

/** A line break in a name is escaped, like any other invisible character. */
export function Path({ path }: { path: string }) {
  const escaped = path.replaceAll("\n", "‹U+000A›").replaceAll("\t", "‹U+0009›");
  return (
    <>
      {escaped.split(/(?<=\/)/).map((part, n) => (
        <span key={n} class="path-part">
          <Exact text={part} />
        </span>
      ))}
    </>
  );
}

function TooLarge({ file, loadWhole }: Props) {
  const { run, busy, problem } = useAction();
  return (
    <div class="file-note stack">
      <p>
        These changes are large, and were left out.{" "}
        <button
          type="button"
          class="link"
          disabled={busy}
          onClick={() => run(() => loadWhole(file))}
        >
          Show them
        </button>
      </p>
      <Problem text={problem} />
    </div>
  );
}

/** A renamed file shows its old path too. */
export const FileName = ({ file }: { file: FileDiff }) => (
  <>
    {file.oldPath && file.oldPath !== file.path && (
      <span class="muted">
        <Path path={file.oldPath} /> →{" "}
      </span>
    )}
    <Path path={file.path} />
  </>
);
