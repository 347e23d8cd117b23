interface Props {
  label: string;
  checked: boolean;
  required?: boolean;
  onChange(checked: boolean): void;
}

export function Check(props: Props) {
  return (
    <label class="check">
      <input
        type="checkbox"
        checked={props.checked}
        required={props.required}
        onChange={(event) => props.onChange(event.currentTarget.checked)}
      />
      {props.label}
    </label>
  );
}
