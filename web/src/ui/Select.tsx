export const YES_OR_NO = { true: "Yes", false: "No" };
export const LITERAL = { autocomplete: "off", autocapitalize: "off", spellcheck: false } as const;

interface Props {
  label: string;
  options: Record<string, string>;
  value: string;
  required?: boolean;
  "aria-describedby"?: string;
  onInput(event: Event): void;
}

/** A choice that can be left at its default, which is the empty value. */
export function Select({ label, options, ...bound }: Props) {
  return (
    <label class="field">
      {label}
      <select {...bound}>
        {Object.entries({ "": "Default", ...options }).map(([value, text]) => (
          <option key={value} value={value}>
            {text}
          </option>
        ))}
      </select>
    </label>
  );
}
