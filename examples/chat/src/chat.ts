// A conversation with exports of an instruction-tuned decoder, such as SmolLM2. The export remembers what was said.

import { Tokenizer } from "@huggingface/tokenizers";
import { fastest, type Runnable } from "stormdrop";

type Decoder = Runnable & { reset(): void };

/** What this app uses of an export's kernel.js. */
interface Export {
  requestDevice(adapter: GPUAdapter | null | undefined): Promise<GPUDevice>;
  create(place: GPUDevice | { threads?: number }): Promise<Decoder>;
}

export interface Chat {
  /** Gives the whole answer so far, after each of its tokens. Throws a RangeError once the context is full. */
  answer(message: string): AsyncGenerator<string>;
  reset(): void;
}

const END = "<|im_end|>";
const LONGEST_ANSWER = 400;
/** Lower makes the likeliest token likelier still. */
const TEMPERATURE = 0.3;

const urlOf = (name: string) => new URL(name, document.baseURI).href;
const jsonOf = async (name: string) => (await fetch(urlOf(`model/${name}.json`))).json();
const exportIn = (folder: string): Promise<Export> => import(/* @vite-ignore */ urlOf(`${folder}/kernel.js`));
const argumentsOf = (ids: number[]) =>
  [{ input_ids: Int32Array.from(ids) }, { sequence_length: ids.length }] as const;

export async function loadChat(): Promise<Chat> {
  const tokeniser = new Tokenizer(await jsonOf("tokenizer"), await jsonOf("tokenizer_config"));
  async function openOnGpu() {
    const forGpu = await exportIn("webgpu");
    return forGpu.create(await forGpu.requestDevice(await navigator.gpu?.requestAdapter()));
  }
  const decoder = await fastest(
    [openOnGpu, async () => (await exportIn("wasm")).create({})],
    ...argumentsOf([0]),
  );
  const [end] = tokeniser.encode(END).ids;
  // An answer's last token has not been run, so the next message brings its end.
  let closing = "";

  return {
    async *answer(message) {
      let ids = tokeniser.encode(`${closing}<|im_start|>user\n${message}${END}\n<|im_start|>assistant\n`).ids;
      for (const said: number[] = []; said.length < LONGEST_ANSWER; ) {
        const { logits } = await decoder.run(...argumentsOf(ids));
        [ids, closing] = [[sample(logits)], `${END}\n`];
        if (ids[0] === end) return;
        said.push(...ids);
        yield tokeniser.decode(said);
      }
    },
    reset() {
      decoder.reset();
      closing = "";
    },
  };
}

/** Adding Gumbel's noise to the logits and taking the greatest is a draw from their softmax. */
function sample(logits: ArrayLike<number>): number {
  let [chosen, greatest] = [0, -Infinity];
  for (let token = 0; token < logits.length; token++) {
    const score = logits[token] / TEMPERATURE - Math.log(-Math.log(Math.random()));
    if (score > greatest) [chosen, greatest] = [token, score];
  }
  return chosen;
}
