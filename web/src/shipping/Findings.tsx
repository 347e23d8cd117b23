import type { ComponentChildren } from "preact";
import { asList, asObject, asText } from "../api/json";
import type { Finding } from "../api/types";
import { visible } from "../text/visible";
import { Sentence } from "../ui/parts";
import { Mark, reviewAppearance } from "./marks";

export function FindingText(props: { finding: Finding; children?: ComponentChildren }) {
  const minor = props.finding.severity === "minor";
  return (
    <p class="finding">
      <span class={minor ? "tag" : "tag tone-failed"}>{minor ? "Minor" : "Blocking"}</span>{" "}
      {props.children} <Sentence text={props.finding.text} />
    </p>
  );
}

export const placeOf = ({ path, line }: Finding) =>
  path ? visible(line ? `${path}:${line}` : path) : "";

/** The reviewer's latest verdict on a plan. */
export function PlanReview({ review }: { review: unknown }) {
  const { state, summary, findings } = asObject(review);
  if (state !== "approved" && state !== "changes" && state !== "failed") return null;
  return (
    <div class="plan stack">
      <p class="row ask">
        Reviewer <Mark {...reviewAppearance(state)} />
      </p>
      <p class="finding">
        <Sentence text={asText(summary)} />
      </p>
      {asList(findings).map((found, n) => {
        const { path, line, severity, text } = asObject(found);
        const finding: Finding = {
          path: asText(path),
          line: Number(line),
          severity: severity === "minor" ? "minor" : "blocking",
          text: asText(text),
        };
        return (
          <FindingText key={n} finding={finding}>
            <code>{placeOf(finding)}</code>
          </FindingText>
        );
      })}
    </div>
  );
}
