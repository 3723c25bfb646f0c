import type { ComponentChildren } from "preact";

interface Props {
  tone: "caution" | "error";
  title: string;
  children: ComponentChildren;
}

export function Notice({ tone, title, children }: Props) {
  return (
    <div class={`notice ${tone}`} role={tone === "error" ? "alert" : "note"}>
      <strong>{title}</strong> {children}
    </div>
  );
}
