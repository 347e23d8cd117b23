// Runs in a worker, so that a slow grammar cannot block the page.
import dockerfile from "highlight.js/lib/languages/dockerfile";
import { common, createLowlight } from "lowlight";
import type { Job, Token } from "./colours";
import { languageOf } from "./languages";

const lowlight = createLowlight({ ...common, dockerfile });
type Node = ReturnType<typeof lowlight.highlight>["children"][number];

function tokensOf(language: string, text: string): Token[][] {
  const lines: Token[][] = [[]];
  function walk(node: Node, className: string) {
    if (node.type === "element") {
      const [own] = node.properties.className as string[];
      for (const child of node.children) walk(child, own ?? className);
    } else if (node.type === "text") {
      node.value.split("\n").forEach((part, n) => {
        if (n > 0) lines.push([]);
        if (part) lines.at(-1)?.push([part, className]);
      });
    }
  }
  for (const node of lowlight.highlight(language, text).children) walk(node, "");
  return lines;
}

self.onmessage = ({ data: { path, texts } }: MessageEvent<Job>) => {
  const language = languageOf(path);
  postMessage(lowlight.registered(language) ? texts.map((text) => tokensOf(language, text)) : []);
};
postMessage("ready");
