"""The questions that an agent asks, which have one shape for every provider."""

from shepherd.domain.answers import Answer, option_index
from shepherd.domain.errors import BadInput
from shepherd.domain.responses import Json
from shepherd.domain.state import OpenRequest


def questions(tool_input: Json) -> list[Json]:
    found = tool_input.get("questions")
    entries = found if isinstance(found, list) else []
    return [q for q in entries if isinstance(q, dict) and isinstance(q.get("question"), str)]


def answers_to(tool_input: Json, answer: Answer) -> dict[str, str]:
    """Return an answer for each question. Raises BadInput if any is missing or unexpected."""
    asked = questions(tool_input)
    if answer.option is not None and len(asked) == 1:
        labels = option_labels(asked[0])
        return {asked[0]["question"]: labels[option_index(labels, answer.option)]}
    texts = [question["question"] for question in asked]
    if set(answer.answers) != set(texts) or not all(map(str.strip, answer.answers.values())):
        listed = ", ".join(f'"{text}"' for text in texts)
        raise BadInput(f"Give `answers` with one answer for each of these questions: {listed}.")
    return answer.answers


def option_labels(question: Json) -> tuple[str, ...]:
    options = question.get("options")
    listed = options if isinstance(options, list) else []
    return tuple(str(option.get("label", "")) for option in listed if isinstance(option, dict))


def options_of(request: OpenRequest, details: Json) -> tuple[str, ...]:
    """Return the labels that an answer's `option` chooses from, if they are known."""
    if request.kind == "question":
        return option_labels(asked[0]) if len(asked := questions(details)) == 1 else ()
    return () if request.origin == "hook" else tuple(details.get("options", ()))
