// The fields that choose an agent CLI, and the choices that depend on it.
import type { Feature, Provider } from "../api/types";
import { offers } from "../state/providers";
import { visible } from "../text/visible";
import { Sentence } from "../ui/parts";
import { EFFORTS, PERMISSION_MODES } from "./choices";

const LACKS: Partial<Record<Feature, string>> = {
  sandbox: "a sandbox",
  buildQueue: "approval of its steps",
  planReview: "reviews of its plans",
  usage: "a budget",
  nodes: "running on a node",
  takeover: "continuing an earlier conversation",
};
const ANY_OF = new Intl.ListFormat("en-GB", { type: "disjunction" });

const only = (labels: Record<string, string>, offered?: string[]) =>
  Object.fromEntries(Object.entries(labels).filter(([key]) => offered?.includes(key) ?? true));

export const effortsOf = (provider?: Provider) => only(EFFORTS, provider?.efforts);

export const modesOf = (provider?: Provider) =>
  only(PERMISSION_MODES, provider && Object.keys(provider.modes));

export const providerOptions = (providers: Provider[]): Record<string, string> =>
  Object.fromEntries(
    providers.filter(({ installed }) => installed).map(({ name, title }) => [name, visible(title)]),
  );

/** Says what the provider in use cannot do, and why the others are not offered. */
export function ProviderNotes({ providers, used }: { providers: Provider[]; used?: Provider }) {
  const lacking = Object.entries(LACKS).filter(([feature]) => !offers(used, feature as Feature));
  const missing = providers.filter((each) => !each.installed && each !== used);
  return (
    <>
      {used?.note && (
        <p class="notice">
          <Sentence text={used.note} />
        </p>
      )}
      {used && lacking.length > 0 && (
        <p class="muted">
          With {visible(used.title)}, Shepherd does not offer{" "}
          {ANY_OF.format(lacking.map(([, what]) => what))}.
        </p>
      )}
      {missing.length > 0 && (
        <details class="muted">
          <summary>Agent CLIs that are not available</summary>
          {missing.map(({ name, title, note }) => (
            <p key={name} class="unavailable">
              <Sentence text={note?.includes(title) ? note : `${title}: ${note}`} />
            </p>
          ))}
        </details>
      )}
    </>
  );
}
