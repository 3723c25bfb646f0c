import { Slider } from "../ui/Slider.js";

/** Standard deviations of each sample's logarithm, on top of the recording's own noise. */
const levels = [0, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5];

export function NoiseSlider({ noise, onChange }: { noise: number; onChange(noise: number): void }) {
  return (
    <Slider
      label="Added noise"
      values={levels}
      value={noise}
      show={(level) => `${Math.round(100 * level)}%`}
      onChange={onChange}
    />
  );
}
