// Sends a card's answer to each of its requests, and reports what became of it.
import { api, call, messageOf, withId } from "../api/client";
import type { Answer, Session } from "../api/types";
import { toast } from "../ui/toasts";

export interface Recipient {
  id: string;
  session: Session;
}

const ALLOWED_BY_RULE = /already allowed by the rule/;

const hasClosed = (id: string) =>
  api.GET("/api/requests/{id}", withId(id)).then(
    ({ response }) => response.status === 409,
    () => false,
  );

/** Return why the request did not take the answer, or nothing if it did. */
const send = ({ id, session }: Recipient, body: Answer) =>
  call(api.POST("/api/requests/{id}/answer", { ...withId(id), body })).then(
    () => undefined,
    async (error) => ({ name: session.name, why: messageOf(error), closed: await hasClosed(id) }),
  );

/** Throws if a request is still open afterwards, so that its card can show why. */
export async function answerAll(recipients: Recipient[], body: Answer) {
  // The first answer makes a shared rule, which then answers most of the others.
  const sharesRule = body.always === "repo" || body.always === "everywhere";
  const sendAll = (some: Recipient[]) => Promise.all(some.map((each) => send(each, body)));
  const results = await sendAll(sharesRule ? recipients.slice(0, 1) : []);
  results.push(...(await sendAll(recipients.slice(results.length))));

  const wasTaken = results.includes(undefined);
  const failures = results
    .filter((result) => result !== undefined)
    .filter(({ why }) => !(sharesRule && wasTaken && ALLOWED_BY_RULE.test(why)));
  if (failures.length === 0) {
    if (body.patterns) toast({ text: `Added to your rules: ${body.patterns.join(", ")}` });
    return;
  }

  const isOpen = failures.some(({ closed }) => !closed);
  const total = recipients.length;
  const reasons = [...new Set(failures.map(({ why }) => why))].map((why) => {
    const names = failures.filter((each) => each.why === why).map(({ name }) => name);
    return total === 1 && isOpen ? why : `${names.join(", ")}: ${why}`;
  });
  const text = [
    total > 1 && `Your answer reached ${total - failures.length} of ${total} requests.`,
    ...reasons,
    body.always && !wasTaken && !isOpen && "No rule was made.",
  ]
    .filter(Boolean)
    .join(" ");
  if (isOpen) throw new Error(text);
  // Use a toast, because the card is being removed and cannot show the error.
  toast({ text, failed: true });
}
