import { Checkbox } from "../ui/Checkbox.js";

export function Winograd(props: { checked: boolean; onChange(checked: boolean): void }) {
  return (
    <Checkbox
      label="Allow Winograd's transform"
      hint="Faster convolutions, in which one huge input spoils the outputs near it."
      {...props}
    />
  );
}
