import { api, call } from "../api/client";
import type { Schemas } from "../api/types";
import { count } from "../text/format";
import { toast } from "../ui/toasts";

export async function addRules(...rules: Schemas["NewRule"][]) {
  let answered = 0;
  for (const body of rules) answered += (await call(api.POST("/api/rules", { body }))).answered;
  const effect = answered ? `, which answered ${count(answered, "open request")}` : "";
  toast({ text: `Added ${rules.map(({ pattern }) => pattern).join(", ")}${effect}.` });
}
