import { Link } from "wouter-preact";
import { count } from "../text/format";
import { RULES_PATH, useSuggestions } from "./useRules";

export function SuggestionsHint() {
  const found = useSuggestions().data?.length;
  if (!found) return null;
  return (
    <p class="muted rule-hint">
      <Link href={RULES_PATH}>{count(found, "suggested rule")}</Link> could answer requests for you.
    </p>
  );
}
