// The agent CLIs. They are fetched only once they matter, because the server runs each to find it.
import { computed, signal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { api, call } from "../api/client";
import type { Feature, Provider, Session } from "../api/types";
import { unarchived } from "./sessions";
import { connections } from "./stream";

export const USUAL_PROVIDER = "claude";

const fetched = signal<Provider[] | undefined>(undefined);
let fetchedInConnection: number | undefined;

export function reloadProviders() {
  fetchedInConnection = connections.value;
  call(api.GET("/api/agent-providers")).then(
    (all) => {
      fetched.value = all;
    },
    () => {
      fetched.value ??= []; // Nothing is then held back, and the server refuses what it must.
    },
  );
}

/** Return the providers, or undefined until they are known. */
export function knownProviders() {
  if (fetchedInConnection !== connections.value) reloadProviders();
  return fetched.value;
}

/** For a form. A CLI may have been installed since the page was loaded. */
export function useProviders() {
  useEffect(reloadProviders, [connections.value]);
  return fetched.value ?? [];
}

export const providerNamed = (name: string) => knownProviders()?.find((each) => each.name === name);

export const providerTitle = (name: string) => providerNamed(name)?.title ?? name;

export const isUnusual = ({ agentProvider }: { agentProvider?: string | null }) =>
  Boolean(agentProvider) && agentProvider !== USUAL_PROVIDER;

export const isMixedFleet = computed(() => unarchived.value.some(isUnusual));

export const offers = (provider: Provider | undefined, feature: Feature) =>
  provider?.features.includes(feature) ?? true;

/** A provider that is no longer listed was a terminal agent, which has since left config.toml. */
export const lacks = (session: Session, feature: Feature) =>
  isUnusual(session) &&
  Boolean(knownProviders()?.length) &&
  !providerNamed(session.agentProvider)?.features.includes(feature);
