// Turns text into a vector of unit length, with exports of MiniLM. Texts of like meaning get like vectors.

import { Tokenizer } from "@huggingface/tokenizers";
import { fastest, type Runnable } from "stormdrop";

/** What this app uses of an export's kernel.js. */
interface Export {
  manifest: { sizes: { sequence_length: [least: number, most: number] } };
  requestDevice(adapter: GPUAdapter | null | undefined): Promise<GPUDevice>;
  create(place: GPUDevice | { threads?: number }, weights: ArrayBuffer): Promise<Runnable>;
}

export type Embed = (text: string) => Promise<Float32Array>;

const WIDTH = 384;
/** The tokens of a usual passage, on which the GPU and the CPU are compared. */
const USUAL_LENGTH = 24;

const urlOf = (name: string) => new URL(name, document.baseURI).href;
const jsonOf = async (name: string) => (await fetch(urlOf(name))).json();
const exportIn = (folder: string): Promise<Export> => import(/* @vite-ignore */ urlOf(`${folder}/kernel.js`));

export async function loadEmbedder(): Promise<Embed> {
  const tokeniser = new Tokenizer(await jsonOf("tokenizer.json"), await jsonOf("tokenizer_config.json"));
  const forCpu = await exportIn("wasm");
  const [, longest] = forCpu.manifest.sizes.sequence_length;
  // Both exports are of one model, so they have the same weights.
  const weights = await (await fetch(urlOf("wasm/weights.bin"))).arrayBuffer();
  async function openOnGpu() {
    const forGpu = await exportIn("webgpu");
    return forGpu.create(await forGpu.requestDevice(await navigator.gpu?.requestAdapter()), weights);
  }
  const usual = argumentsOf(new Array(Math.min(USUAL_LENGTH, longest)).fill(0));
  const kernel = await fastest([openOnGpu, () => forCpu.create({}, weights)], ...usual);

  return async (text) => {
    const sum = new Float32Array(WIDTH);
    for (const ids of pieces(tokeniser.encode(text).ids, longest)) {
      const { last_hidden_state: states } = await kernel.run(...argumentsOf(ids));
      for (const [at, state] of states.entries()) sum[at % WIDTH] += state;
    }
    const norm = Math.hypot(...sum);
    return sum.map((value) => value / norm);
  };
}

function argumentsOf(ids: number[]) {
  const { length } = ids;
  const inputs = {
    input_ids: Int32Array.from(ids),
    attention_mask: new Int32Array(length).fill(1),
    token_type_ids: new Int32Array(length),
  };
  return [inputs, { sequence_length: length }] as const;
}

/** A text that is too long for one run is cut. Each piece has the tokens that mark its start and its end. */
function* pieces(ids: number[], longest: number): Generator<number[]> {
  const [words, room] = [ids.slice(1, -1), longest - 2];
  for (let at = 0; at === 0 || at < words.length; at += room)
    yield [...ids.slice(0, 1), ...words.slice(at, at + room), ...ids.slice(-1)];
}
