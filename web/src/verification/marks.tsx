// Badges for the evidence on a piece of work.
import type { ChangeSummary, Verification } from "../api/types";
import { Mark } from "../shipping/marks";
import { visible } from "../text/visible";
import { fileKindsIn, verdictAppearance } from "./evidence";

export const VerdictMark = ({ verification }: { verification: Verification | null }) => (
  <Mark {...verdictAppearance(verification)} />
);

/** Says whether the work changes tests, CI files or dependencies. */
export const ChangeMarks = ({ summary }: { summary: ChangeSummary | null }) => (
  <>
    {fileKindsIn(summary).map(({ label, tone, files }) => (
      <span key={label} class={`tag tone-${tone}`} title={visible(files.join("\n"))}>
        {label}
      </span>
    ))}
  </>
);

/** The same for one file of the work. */
export const FileMarks = ({ summary, path }: { summary: ChangeSummary | null; path: string }) => (
  <>
    {fileKindsIn(summary)
      .filter(({ files }) => files.includes(path))
      .map(({ label, short, tone }) => (
        <span key={label} class={`tag tone-${tone}`} title={label}>
          {short}
        </span>
      ))}
  </>
);
