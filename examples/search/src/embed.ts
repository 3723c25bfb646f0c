// Turns text into a vector of unit length, with an export of MiniLM. Texts of like meaning get like vectors.

import { Tokenizer } from "@huggingface/tokenizers";

/** What this app uses of the export's kernel.js. */
interface Export {
  manifest: { sizes: { sequence_length: [least: number, most: number] } };
  requestDevice(adapter: GPUAdapter | null | undefined): Promise<GPUDevice>;
  create(device: GPUDevice): Promise<{
    run(
      inputs: Record<string, Int32Array>,
      lengths: { sequence_length: number },
    ): Promise<{ last_hidden_state: Float32Array }>;
  }>;
}

export type Embed = (text: string) => Promise<Float32Array>;

const WIDTH = 384;

const urlOf = (name: string) => new URL(name, document.baseURI).href;
const jsonOf = async (name: string) => (await fetch(urlOf(name))).json();

export async function loadEmbedder(): Promise<Embed> {
  const tokeniser = new Tokenizer(await jsonOf("tokenizer.json"), await jsonOf("tokenizer_config.json"));
  const model: Export = await import(/* @vite-ignore */ urlOf("model/kernel.js"));
  const kernel = await model.create(await model.requestDevice(await navigator.gpu?.requestAdapter()));
  const [, longest] = model.manifest.sizes.sequence_length;

  return async (text) => {
    const sum = new Float32Array(WIDTH);
    for (const ids of pieces(tokeniser.encode(text).ids, longest)) {
      const { length } = ids;
      const inputs = {
        input_ids: Int32Array.from(ids),
        attention_mask: new Int32Array(length).fill(1),
        token_type_ids: new Int32Array(length),
      };
      const { last_hidden_state: states } = await kernel.run(inputs, { sequence_length: length });
      for (const [at, state] of states.entries()) sum[at % WIDTH] += state;
    }
    const norm = Math.hypot(...sum);
    return sum.map((value) => value / norm);
  };
}

/** A text that is too long for one run is cut. Each piece has the tokens that mark its start and its end. */
function* pieces(ids: number[], longest: number): Generator<number[]> {
  const [words, room] = [ids.slice(1, -1), longest - 2];
  for (let at = 0; at === 0 || at < words.length; at += room)
    yield [...ids.slice(0, 1), ...words.slice(at, at + room), ...ids.slice(-1)];
}
