import { X } from "lucide-preact";
import { Modal } from "../ui/Modal";
import { availableCommands } from "./commands";
import { Keys, MOD } from "./Keys";

type Shortcuts = [keys: string, label: string][];

const FIXED: Record<string, Shortcuts> = {
  "Lists and cards": [
    ["j", "Next"],
    ["k", "Previous"],
    ["o", "Open"],
    ["a", "Select Allow, Approve or Retry"],
    ["s", "Always allow, or select Allow for this session"],
    ["d", "Select Deny"],
    ["1–9", "Select an option"],
    [`${MOD} Enter`, "Confirm what a key has selected"],
    ["r", "Deny with a reason"],
    ["e", "Edit the steps or the patterns"],
    ["x", "Answer a shared card's agents separately"],
    ["Esc", "Leave a text field"],
  ],
  "The focused task": [
    ["[", "Move up"],
    ["]", "Move down"],
    ["p", "Select Pause or Resume"],
    ["x", "Select Cancel task"],
    ["r", "Select Retry"],
  ],
  "Work that is ready for review": [
    ["x", "Choose it, to land with others"],
    ["v", "Select Verify"],
  ],
  "The focused file": [
    ["o", "Fold or unfold"],
    ["v", "Mark as viewed"],
    ["w", "Show the whole file"],
    ["c", "Choose a line, with ↑ and ↓"],
    ["Enter", "Comment on that line"],
  ],
  Terminal: [
    ["Ctrl ]", "Leave the terminal"],
    ["Shift Enter", "New line"],
    [`${MOD} v`, "Paste"],
    [`${MOD} c`, "Copy what is selected"],
  ],
};

export function Help({ onClose }: { onClose(): void }) {
  const here: Shortcuts = [[`${MOD} k`, "Command palette"]];
  for (const { keys, label, confirm } of availableCommands()) {
    if (keys) here.push([keys, confirm ? `Select ${label}` : label]);
  }
  return (
    <Modal label="Keyboard shortcuts" onClose={onClose}>
      <div class="dialog-body">
        <div class="row">
          <h2 class="grow">Keyboard shortcuts</h2>
          <button type="button" class="quiet icon" aria-label="Close" onClick={onClose}>
            <X />
          </button>
        </div>
        <div class="shortcuts">
          {Object.entries({ "On this page": here, ...FIXED }).map(([title, shortcuts]) => (
            <section key={title}>
              <h3>{title}</h3>
              {shortcuts.map(([keys, label]) => (
                <p key={keys} class="row">
                  <span class="grow">{label}</span>
                  <Keys keys={keys} />
                </p>
              ))}
            </section>
          ))}
        </div>
      </div>
    </Modal>
  );
}
