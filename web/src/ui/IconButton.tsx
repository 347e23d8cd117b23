import type { LucideIcon } from "lucide-preact";

interface Props {
  label: string;
  Icon: LucideIcon;
  hotkey?: string;
  /** The hotkey only selects it, and Ctrl+Enter presses it. */
  confirm?: boolean;
  disabled?: boolean;
  onClick(): void;
}

export function IconButton({ label, Icon, hotkey, confirm, disabled, onClick }: Props) {
  const title = hotkey ? `${label} (${hotkey.toUpperCase()})` : label;
  return (
    <button
      type="button"
      class="quiet icon"
      aria-label={label}
      title={title}
      data-key={hotkey}
      data-confirm={confirm || undefined}
      disabled={disabled}
      onClick={onClick}
    >
      <Icon />
    </button>
  );
}
