import { useSignal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { Diff, FileDiff, Finding, Session } from "../api/types";
import { collisionsOf } from "../state/shipping";
import { count } from "../text/format";
import { LongText } from "../text/LongText";
import { useFetched } from "../ui/hooks";
import { Problem } from "../ui/parts";
import { Comment, writing } from "./Comment";
import { type Draft, draftsOf, follow as followLines, placed, unfollowed } from "./drafts";
import { File, Path } from "./File";
import { FileList } from "./FileList";
import { memoryOf, remember } from "./memory";
import { fingerprint } from "./patch";

const STEP_FILES = 100;
const EARLY_CHARS = 60_000;

export interface JumpTarget {
  path: string;
  line?: number;
}

interface Props {
  session: Session;
  diff: Diff;
  findings: Finding[];
  split: boolean;
  roomy: boolean;
  readOnly: boolean;
  jumpTarget: JumpTarget | undefined;
  jumpTo(path: string): void;
  loadWhole(file: FileDiff): Promise<void>;
  showWholeFile(file: FileDiff, isWanted: boolean): Promise<void>;
  /** Content to show above the files. */
  children: ComponentChildren;
}

export function Files(props: Props) {
  const { session, diff, findings, jumpTarget, roomy } = props;
  const [asked, setAsked] = useState(STEP_FILES);
  const drafts = draftsOf(session.id);
  const prints = useMemo(
    () => new Map(diff.files.map((file) => [file, fingerprint(file, diff.head)])),
    [diff],
  );
  const viewed = new Set(memoryOf(session.id).viewed);
  const isViewed = (file: FileDiff) => viewed.has(prints.get(file) ?? "");
  const colliding = new Set(collisionsOf(session.id).flatMap(({ files }) => files));

  const pending = unfollowed(drafts.value.comments, diff);
  const following = useFetched(`${diff.base} ${diff.head} ${pending.map(({ id }) => id)}`, () =>
    followLines(session.id, pending, diff),
  );
  const [comments, strays]: [Draft[], Draft[]] = [[], []];
  for (const draft of drafts.value.comments) {
    if (!draft.text && draft.id !== writing.value) continue;
    const here = placed(draft, diff);
    if (here) comments.push(here);
    else if (following.problem || !pending.includes(draft)) strays.push(draft);
  }
  const on = <T extends { path: string | null }>(file: FileDiff, all: T[]) =>
    all.filter(({ path }) => path === file.path);

  function setViewed(file: FileDiff, now: boolean) {
    const print = prints.get(file) ?? "";
    const others = [...viewed].filter((other) => other !== print);
    remember(session.id, { viewed: now ? [...others, print] : others });
  }

  const current = useSignal<string | undefined>(undefined);
  function follow({ currentTarget }: Event) {
    const panel = currentTarget as HTMLElement;
    const { top } = panel.getBoundingClientRect();
    const files = [...panel.querySelectorAll<HTMLElement>(".file")];
    current.value = files.find(
      (file) => file.getBoundingClientRect().bottom > top + 40,
    )?.dataset.path;
  }

  const needed = diff.files.findIndex(({ path }) => path === jumpTarget?.path) + 1;
  if (needed > asked) setAsked(needed);
  const list = (
    <FileList
      files={diff.files}
      summary={session.changeSummary}
      current={current}
      isViewed={isViewed}
      remarksOn={(file) => on(file, comments).length + on(file, findings).length}
      onChoose={props.jumpTo}
    />
  );
  let chars = 0;
  const early = diff.files.findIndex(({ patch }) => {
    chars += patch.length;
    return chars > EARLY_CHARS;
  });
  const ticked = diff.files.filter(isViewed).length;

  return (
    <div class="changes-body">
      {roomy && diff.files.length > 0 && list}
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <section class="panel" aria-label="Changes" tabIndex={0} onScroll={follow}>
        {props.children}
        {strays.length > 0 && (
          <section class="box" aria-label="Comments on other lines">
            <h3>Comments on lines that have changed, or are not shown here</h3>
            <Problem text={following.problem} />
            {strays.map((draft) => (
              <div key={draft.id} class="stack">
                <code>
                  <Path path={draft.path} />
                </code>
                <LongText text={draft.quote.join("\n")} />
                <Comment draft={draft} drafts={drafts} />
              </div>
            ))}
          </section>
        )}
        {!roomy && diff.files.length > 1 && (
          <details class="box">
            <summary>
              {count(diff.files.length, "file")}
              {ticked > 0 && `, ${ticked} viewed`}
            </summary>
            {list}
          </details>
        )}
        {diff.files.slice(0, asked).map((file, n) => (
          <File
            key={file.path}
            diff={diff}
            file={file}
            split={props.split}
            drafts={props.readOnly ? undefined : drafts}
            comments={on(file, comments)}
            findings={on(file, findings)}
            early={early < 0 || n < early}
            collides={colliding.has(file.path)}
            viewed={isViewed(file)}
            jumpTarget={jumpTarget?.path === file.path ? jumpTarget : undefined}
            onViewed={setViewed}
            loadWhole={props.loadWhole}
            showWholeFile={props.showWholeFile}
          />
        ))}
        {diff.files.length > asked && (
          <button type="button" onClick={() => setAsked(asked + STEP_FILES)}>
            Show more ({count(diff.files.length - asked, "file")} left)
          </button>
        )}
      </section>
    </div>
  );
}
