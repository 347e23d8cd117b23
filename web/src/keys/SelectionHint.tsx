import { Keys, MOD } from "./Keys";
import { selected } from "./selection";

/** Says what a key has selected, and how to carry it out. */
export function SelectionHint() {
  const selection = selected.value;
  return (
    <div class="selection-hint" aria-live="assertive">
      {selection && (
        <p class="toast">
          <strong class="clip">{selection.label}</strong>
          <Keys keys={`${MOD} Enter`} /> confirms
          <Keys keys="Esc" /> cancels
        </p>
      )}
    </div>
  );
}
