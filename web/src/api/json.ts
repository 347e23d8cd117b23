// An agent can put anything in a tool's input, so every value's type is checked before use.
import type { Json } from "./types";

export const asText = (value: unknown): string => (typeof value === "string" ? value : "");

export const asList = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

export const asObject = (value: unknown): Json =>
  typeof value === "object" && value !== null ? (value as Json) : {};
