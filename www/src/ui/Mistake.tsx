/** The cause of a failure, beside what the user gave. */
export function Mistake({ children: message }: { children: string | undefined }) {
  if (!message) return null;
  return (
    <p class="mistake" role="alert">
      {message}
    </p>
  );
}
