// highlight.js recognizes most languages by file extension. These are the exceptions.
const NAMES: Record<string, string> = {
  gnumakefile: "makefile",
  gemfile: "ruby",
  rakefile: "ruby",
  containerfile: "dockerfile",
  pyi: "python",
  cfg: "ini",
  vue: "xml",
  svelte: "xml",
  htm: "xml",
  webmanifest: "json",
  jsonl: "json",
  m: "objectivec",
};

export function languageOf(path: string): string {
  const ending = path.toLowerCase().split(/[/.]/).at(-1) ?? "";
  return Object.hasOwn(NAMES, ending) ? (NAMES[ending] as string) : ending;
}
