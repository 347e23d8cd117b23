import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Schemas } from "../api/types";
import { Diff, Patch } from "../text/Diff";
import { count } from "../text/format";
import { LongText, Shortened } from "../text/LongText";
import { Exact } from "../text/visible";
import { type ExistingFile, Overwrite, writeVerb } from "./Overwrite";

type Change = Schemas["FileChange"];

export interface Place {
  workspace: string | null;
  /** The file that a whole content would replace. It is null for a call that is over. */
  existing: ExistingFile | null | undefined;
}

const STEP_ITEMS = 20;
const MAX_PATH_CHARS = 1_000;
const VERBS = { edit: "Edit", create: "Create", delete: "Delete" };

export function FileChanges(props: { changes: Change[]; why: ComponentChildren } & Place) {
  const { changes, why, ...place } = props;
  const isOne = changes.length === 1;
  return (
    <>
      {!isOne && (
        <p class="ask">
          Change {count(changes.length, "file")}
          {why}
        </p>
      )}
      <InSteps items={changes} noun="more file">
        {(change, n) => <FileChange key={n} change={change} why={isOne && why} {...place} />}
      </InSteps>
    </>
  );
}

function FileChange(props: { change: Change; why: ComponentChildren } & Place) {
  const { change, why, workspace, existing } = props;
  const { action, path, movedTo, diff, content, replacements = [] } = change;
  return (
    <>
      <div class="ask">
        {movedTo ? "Move" : action === "write" ? writeVerb(existing) : VERBS[action]}{" "}
        <Path path={path} workspace={workspace} />
        {movedTo && (
          <>
            {" to "}
            <Path path={movedTo} workspace={workspace} />
          </>
        )}
        {why}
      </div>
      {diff && <Patch text={diff} />}
      {content !== undefined && <Overwrite existing={existing} content={content} />}
      <InSteps items={replacements} noun="more replacement">
        {(each, n) => (
          <div key={n}>
            <Diff before={each.old} after={each.new} />
            {each.everywhere && <p class="muted">Everywhere it occurs in the file.</p>}
          </div>
        )}
      </InSteps>
    </>
  );
}

function Path({ path, workspace }: { path: string; workspace: string | null }) {
  const rest = workspace && path.startsWith(`${workspace}/`) && path.slice(workspace.length + 1);
  const isInside = !path.split("/").includes("..") && (rest || !/^[/~]/.test(path));
  const text = (isInside && rest) || path;
  return (
    <>
      {text.length > MAX_PATH_CHARS ? (
        <LongText text={text} />
      ) : (
        <code>
          <Exact text={text} />
        </code>
      )}
      {workspace && !isInside && <span class="tone-blocked"> outside its workspace</span>}
    </>
  );
}

function InSteps<T>(props: {
  items: T[];
  noun: string;
  children(item: T, index: number): ComponentChildren;
}) {
  const [limit, setLimit] = useState(STEP_ITEMS);
  const rest = props.items.length - limit;
  return (
    <>
      {props.items.slice(0, limit).map(props.children)}
      {rest > 0 && (
        <Shortened
          missing={count(rest, props.noun)}
          isLastStep={rest <= STEP_ITEMS}
          onMore={() => setLimit(limit + STEP_ITEMS)}
        />
      )}
    </>
  );
}
