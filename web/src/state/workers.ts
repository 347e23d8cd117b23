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

/** The only way in which the page's policy lets a worker be named. */
export const workerUrl = (path: string) => policy.createScriptURL(path);
