import { useState } from "preact/hooks";
import { api, call, withId } from "../api/client";
import type { Schemas } from "../api/types";
import { now } from "../state/clock";
import { repoName } from "../state/sessions";
import { moment } from "../text/format";
import { visible } from "../text/visible";
import { copy } from "../ui/clipboard";
import { FormDialog } from "../ui/FormDialog";
import { focusOnMount, useFetched, useOnReturn } from "../ui/hooks";
import { Problem } from "../ui/parts";
import { TOKEN_SCOPES, TokenDialog } from "./TokenDialog";

type Token = Schemas["ScopedToken"];

export function Tokens() {
  const { data, problem, reload } = useFetched("tokens", () => call(api.GET("/api/tokens")));
  const [isCreating, setCreating] = useState(false);
  const [created, setCreated] = useState<Schemas["CreatedToken"]>();
  const [revoking, setRevoking] = useState<Token>();
  useOnReturn(reload);

  async function create(body: Schemas["NewToken"]) {
    // A token may have been made even though its answer was lost.
    setCreated(await call(api.POST("/api/tokens", { body })).finally(reload));
  }

  async function revoke({ id }: Token) {
    await call(api.DELETE("/api/tokens/{id}", withId(id)))
      .catch((error) => {
        if (error.status !== 404) throw error; // It has been revoked elsewhere.
      })
      .finally(reload);
    if (created?.id === id) setCreated(undefined);
  }

  return (
    <section class="stack tokens" aria-label="Tokens">
      <h2>Tokens</h2>
      <p class="muted">For scripts and widgets. Each is limited by its scope, repos and expiry.</p>
      <Problem text={problem} />
      {created && !isCreating && (
        <>
          <p class="notice">Copy the token “{visible(created.name)}” now. It is not shown again.</p>
          <div class="row">
            <input readOnly aria-label="New token" value={created.token} />
            <button
              type="button"
              class="primary"
              ref={focusOnMount}
              onClick={() => copy(created.token)}
            >
              Copy
            </button>
            <button type="button" onClick={() => setCreated(undefined)}>
              Done
            </button>
          </div>
        </>
      )}
      {Boolean(data?.length) && (
        <ul class="devices">
          {data?.map((token) => (
            <li key={token.id} class="row">
              <div class="grow">
                <p>
                  {visible(token.name)} <span class="tag">{TOKEN_SCOPES[token.scope].label}</span>
                </p>
                <p class="muted" title={token.repoPaths?.join("\n")}>
                  {visible(limitsOf(token))}
                </p>
              </div>
              <button type="button" onClick={() => setRevoking(token)}>
                Revoke
              </button>
            </li>
          ))}
        </ul>
      )}
      {!created && (
        <div class="actions">
          <button type="button" onClick={() => setCreating(true)}>
            Create a token
          </button>
        </div>
      )}
      {isCreating && <TokenDialog create={create} onClose={() => setCreating(false)} />}
      {revoking && (
        <FormDialog
          title={`Revoke “${visible(revoking.name)}”?`}
          submitLabel="Revoke the token"
          submit={() => revoke(revoking)}
          onClose={() => setRevoking(undefined)}
        >
          <p>Whatever uses it stops working at once. This cannot be undone.</p>
        </FormDialog>
      )}
    </section>
  );
}

const limitsOf = ({ repoPaths, expiresAt, lastUsedAt }: Token) =>
  [
    repoPaths ? `Only ${repoPaths.map(repoName).join(", ")}` : "Every repo",
    expiresAt
      ? `${expiresAt > now.peek() ? "Expires" : "Expired"} ${moment(expiresAt)}`
      : "Never expires",
    lastUsedAt ? `Last used ${moment(lastUsedAt)}` : "Not used yet",
  ].join(" · ");
