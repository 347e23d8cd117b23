import type { Session } from "../api/types";
import { unarchived } from "../state/sessions";

/** The other attempts at this session's task that have not been archived. */
export const rivalsOf = ({ id, attemptsId }: Session) =>
  attemptsId
    ? unarchived.value.filter((other) => other.attemptsId === attemptsId && other.id !== id)
    : [];
