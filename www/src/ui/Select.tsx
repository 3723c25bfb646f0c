interface Props {
  label: string;
  options: readonly string[];
  /** A position among them. */
  chosen: number;
  onChange(chosen: number): void;
}

export function Select({ label, options, chosen, onChange }: Props) {
  return (
    <label class="field">
      <span>{label}</span>
      <select
        aria-label={label}
        value={chosen}
        onChange={({ currentTarget }) => onChange(currentTarget.selectedIndex)}
      >
        {options.map((option, at) => (
          <option key={option} value={at}>
            {option}
          </option>
        ))}
      </select>
    </label>
  );
}
