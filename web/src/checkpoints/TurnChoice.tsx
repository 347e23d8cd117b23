import type { Checkpoint } from "../api/types";
import { titleOf } from "./useCheckpoints";

interface Props {
  checkpoints: Checkpoint[];
  chosen?: Checkpoint;
  onChoose(id: string): void;
}

/** Chooses the one turn whose changes are shown. */
export function TurnChoice({ checkpoints, chosen, onChoose }: Props) {
  const turns = checkpoints.filter((each) => each.changes);
  if (turns.length === 0) return null;
  return (
    <select
      class="turn-choice"
      aria-label="Changes of one turn"
      value={chosen?.id ?? ""}
      onInput={(event) => onChoose(event.currentTarget.value)}
    >
      <option value="">All turns</option>
      {turns.map((each) => (
        <option key={each.id} value={each.id}>
          {titleOf(each)}
          {each.onCurrentLine ? "" : ` (rewound, ${each.id})`}
        </option>
      ))}
    </select>
  );
}
