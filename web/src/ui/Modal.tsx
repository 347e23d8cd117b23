import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

interface Props {
  label: string;
  onClose(): void;
  children: ComponentChildren;
}

/** A native dialog, which traps the focus, closes on Esc and gives the focus back. */
export function Modal({ label, onClose, children }: Props) {
  const ref = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    return () => dialog?.close();
  }, []);
  return (
    <dialog
      ref={ref}
      aria-label={label}
      onCancel={onClose}
      // The second click of a double click on the button that opened it must not close it.
      onMouseDown={(event) => event.target === ref.current && event.detail < 2 && onClose()}
    >
      {children}
    </dialog>
  );
}
