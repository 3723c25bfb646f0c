export type Line = [tone: string, title: string, detail: string];

interface Props {
  line: Line;
  /** Takes the detail's place, and changes too often to be read aloud. */
  news?: string;
}

export function StatusLine({ line: [tone, title, detail], news }: Props) {
  return (
    <div class="status">
      <span class={`lamp ${tone}`} />
      <p>
        <span role="status">
          <strong>{title}</strong> {!news && detail}
        </span>
        {news}
      </p>
    </div>
  );
}
