import type { Display } from "../api/types";
import { Fields } from "../text/Fields";
import { LongText } from "../text/LongText";
import { Exact, visible } from "../text/visible";
import { FileChanges, type Place } from "./FileChanges";

const MAX_LABEL_CHARS = 1_000;

/** Shows all of a tool call. What has no rendering of its own is listed as it is. */
export function Call({ display, ...place }: { display: Display } & Place) {
  if (display.type !== "command" && display.type !== "edit") {
    const { type, ...parts } = display;
    if (display.type !== "other") return <Fields of={parts} />;
    return (
      <>
        <p class="ask">Use {display.tool ? <Exact text={display.tool} /> : "a tool"}</p>
        <Fields of={display.fields} />
      </>
    );
  }
  const { reason, fields } = display;
  const isLabel = (reason?.length ?? 0) <= MAX_LABEL_CHARS;
  const why = reason && isLabel && <span class="muted"> · {visible(reason)}</span>;
  return (
    <>
      {display.type === "command" ? (
        <>
          <p class="ask">Run a command{why}</p>
          <LongText text={display.command} warn />
          {display.folder && <Fields of={{ "In the folder": display.folder }} />}
        </>
      ) : (
        <FileChanges changes={display.changes} why={why} {...place} />
      )}
      {!isLabel && <Fields of={{ Reason: reason }} />}
      <Fields of={fields} />
    </>
  );
}
