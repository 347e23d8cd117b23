import { api, call } from "../api/client";
import type { Session } from "../api/types";

export const RUN_SETUP = "Run set-up again";
export const SKIP_SETUP = "Resume without set-up";

export const resume = ({ id }: Session, { setup }: { setup: boolean }) =>
  call(api.POST("/api/sessions/{id}/resume", { params: { path: { id }, query: { setup } } }));
