// The trial merge of each base branch, which tests all of its finished work together.
import { computed, signal } from "@preact/signals";
import { api, call } from "../api/client";
import type { Schemas } from "../api/types";
import { onFrame, onLoad } from "./stream";

export const trialMerges = signal<Schemas["TrialMerge"][]>([]);

/** The ids of the sessions that a trial merge has found to fail by themselves. */
export const failingAlone = computed(
  () => new Set(trialMerges.value.flatMap(({ failAlone }) => failAlone)),
);

function setTrialMerges(all: Schemas["TrialMerge"][]) {
  trialMerges.value = all;
}

onLoad(async () => {
  const asked = api.GET("/api/trial-merges");
  // Between an upgrade and its restart, this page is served by a server that has no such route.
  return (await asked).response.status === 404 ? [] : call(asked);
}, setTrialMerges);
onFrame("trial-merges:update", setTrialMerges);
