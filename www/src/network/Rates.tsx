import type { Generation } from "stormdrop";
import { bytes, count, percent, roundNumber } from "../format.js";
import { Figure } from "../ui/Figure.js";

/** How fast a decoder takes a prompt and generates. */
export function Rates({ past, promptTokens, promptRate, decodingRate, tokenBytes, bandwidth }: Generation) {
  const read = decodingRate * tokenBytes;
  return (
    <div class="figures">
      <Figure label="Prompt" value={roundNumber(promptRate)} suffix="tokens/s">
        {count(promptTokens, "token")} at once, after {past}
      </Figure>
      <Figure label="Decoding" value={roundNumber(decodingRate)} suffix="tokens/s">
        one at a time, after {past}
      </Figure>
      {bandwidth && (
        <Figure label="Memory bandwidth" value={percent(read / bandwidth)}>
          decoding reads {bytes(read)}/s, of {bytes(bandwidth)}/s
        </Figure>
      )}
    </div>
  );
}
