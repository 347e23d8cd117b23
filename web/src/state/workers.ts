declare const trustedTypes:
  | { createPolicy<T>(name: string, rules: T): T } //
  | undefined;

const rules = {
  createScriptURL(path: string) {
    if (!/^\/(service-worker|assets\/[\w.-]+)\.js$/.test(path))
      throw new Error(`No worker ${path}`);
    return path;
  },
};
const policy =
  typeof trustedTypes === "object" ? trustedTypes.createPolicy("worker", rules) : rules;

/** The page's Trusted Types policy accepts only worker URLs that are made this way. */
export const workerUrl = (path: string) => policy.createScriptURL(path);
