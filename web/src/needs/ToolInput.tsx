import { asList, asObject, asText } from "../api/json";
import type { Json } from "../api/types";
import { Diff } from "../text/Diff";
import { Fields } from "../text/Fields";
import { LongText } from "../text/LongText";
import { Exact, visible } from "../text/visible";
import { type ExistingFile, Overwrite, writeVerb } from "./Overwrite";

interface Props {
  tool: string;
  input: Json;
  workspace: string | null;
  /** For a Write: the file that it would replace. */
  existing?: ExistingFile;
}

const MAX_EDITS = 20;
const MAX_LABEL_CHARS = 1_000;

const isEdit = (edit: Json) =>
  typeof edit.old_string === "string" && typeof edit.new_string === "string";

const isLabel = (value: unknown) => typeof value === "string" && value.length <= MAX_LABEL_CHARS;

/** Shows a tool call's whole input. Keys with no special rendering are listed as they are. */
export function ToolInput({ tool, input, workspace, existing }: Props) {
  if (tool === "Bash" && typeof input.command === "string") {
    const described = isLabel(input.description);
    return (
      <>
        <p class="ask">
          Run a command
          {described && <span class="muted"> · {visible(asText(input.description))}</span>}
        </p>
        <LongText text={input.command} warn />
        <Fields of={input} except={described ? ["command", "description"] : ["command"]} />
      </>
    );
  }
  const change = isLabel(input.file_path) ? changeOf(tool, input) : undefined;
  if (!change) {
    return (
      <>
        <p class="ask">
          Use <Exact text={tool} />
        </p>
        {existing && <Overwrite existing={existing} content={input.content} />}
        <Fields of={input} />
      </>
    );
  }
  const path = asText(input.file_path);
  const inside = workspace && path.startsWith(`${workspace}/`) && !path.includes("/../");
  return (
    <>
      <p class="ask">
        {tool === "Write" ? writeVerb(existing) : "Edit"}{" "}
        <code>
          <Exact text={inside ? path.slice(workspace.length + 1) : path} />
        </code>
        {workspace && !inside && <span class="tone-blocked"> outside its workspace</span>}
      </p>
      {tool === "Write" && <Overwrite existing={existing} content={input.content} />}
      {change.edits.map((edit, n) => (
        <div key={n}>
          <Diff before={asText(edit.old_string)} after={asText(edit.new_string)} />
          {Boolean(edit.replace_all) && <p class="muted">Everywhere it occurs in the file.</p>}
        </div>
      ))}
      <Fields of={input} except={["file_path", ...change.keys]} />
    </>
  );
}

function changeOf(tool: string, input: Json): { edits: Json[]; keys: string[] } | undefined {
  if (tool === "Write" && typeof input.content === "string") {
    return { edits: [], keys: ["content"] };
  }
  if (tool === "Edit" && isEdit(input)) {
    return { edits: [input], keys: ["old_string", "new_string", "replace_all"] };
  }
  const edits = asList(input.edits).map(asObject);
  if (tool === "MultiEdit" && edits.length <= MAX_EDITS && edits.every(isEdit)) {
    return { edits, keys: ["edits"] };
  }
}
