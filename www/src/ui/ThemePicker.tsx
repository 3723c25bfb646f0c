import { useLayoutEffect, useState } from "preact/hooks";
import { quietly } from "../storage/attempt.js";

const KEY = "stormdrop.theme.v1";
const themes = ["Auto", "Light", "Dark"];

/** A projector often wants another theme than the laptop's own. */
export function ThemePicker() {
  const [theme, setTheme] = useState(() =>
    themes.find((name) => name === quietly(() => localStorage.getItem(KEY))),
  );
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme;
    if (theme) quietly(() => localStorage.setItem(KEY, theme));
  }, [theme]);
  return (
    <select
      aria-label="Theme"
      value={theme ?? "Auto"}
      onChange={({ currentTarget }) => setTheme(currentTarget.value)}
    >
      {themes.map((name) => (
        <option key={name}>{name}</option>
      ))}
    </select>
  );
}
