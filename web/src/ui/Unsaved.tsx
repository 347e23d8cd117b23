/** Says that a form shows edits which are not in effect yet. They may be from an earlier visit. */
export function Unsaved({ onDiscard }: { onDiscard(): void }) {
  return (
    <p class="muted">
      Your changes are not saved yet.{" "}
      <button type="button" class="link" onClick={onDiscard}>
        Discard them
      </button>
    </p>
  );
}
