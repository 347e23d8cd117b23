import { isApple } from "../state/device";

export const MOD = isApple ? "⌘" : "Ctrl";

export function Keys({ keys }: { keys: string }) {
  return (
    <span class="keys">
      {keys.split(" ").map((key) => (
        <kbd key={key}>{key.length === 1 ? key.toUpperCase() : key}</kbd>
      ))}
    </span>
  );
}

/** A shortcut shown on its button, and left out of the button's name. */
export function KeyHint({ keys }: { keys: string }) {
  return (
    <span class="key-hint" aria-hidden="true">
      <Keys keys={keys} />
    </span>
  );
}
