import { ChevronDown, ChevronUp } from "lucide-preact";
import { useState } from "preact/hooks";
import { Cards } from "../needs/Cards";
import type { Need } from "../state/needs";

/** An agent's cards below its open tab. They can be folded away, to leave the tab its room. */
export function DockedCards({ needs, startsFolded }: { needs: Need[]; startsFolded: boolean }) {
  const [folded, setFolded] = useState(startsFolded);
  // A new request is never hidden by a choice that was made before it arrived.
  const [known, setKnown] = useState(needs.map(({ key }) => key));
  const isOpen = !folded || needs.some(({ key }) => !known.includes(key));

  function toggle() {
    setFolded(isOpen);
    setKnown(needs.map(({ key }) => key));
  }

  return (
    <>
      {needs.length > 0 && (
        <button type="button" class="quiet dock-bar" aria-expanded={isOpen} onClick={toggle}>
          Needs you <span class="badge">{needs.length}</span>
          {isOpen ? <ChevronDown /> : <ChevronUp />}
        </button>
      )}
      {isOpen && <Cards needs={needs} />}
    </>
  );
}
