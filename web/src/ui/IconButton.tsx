import type { LucideIcon } from "lucide-preact";

interface Props {
  label: string;
  Icon: LucideIcon;
  hotkey?: string;
  disabled?: boolean;
  onClick(): void;
}

export function IconButton({ label, Icon, hotkey, disabled, onClick }: Props) {
  const title = hotkey ? `${label} (${hotkey.toUpperCase()})` : label;
  return (
    <button
      type="button"
      class="quiet icon"
      aria-label={label}
      title={title}
      data-key={hotkey}
      disabled={disabled}
      onClick={onClick}
    >
      <Icon />
    </button>
  );
}
