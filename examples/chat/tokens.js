// Turns a question into tokens for generate.c, or with no argument, its tokens back into text.

import { readFile } from "node:fs/promises";
import { text } from "node:stream/consumers";
import { Tokenizer } from "@huggingface/tokenizers";

/** @param {string} name */
const jsonOf = async (name) => JSON.parse(await readFile(`public/model/${name}.json`, "utf8"));
const tokeniser = new Tokenizer(await jsonOf("tokenizer"), await jsonOf("tokenizer_config"));
const [question] = process.argv.slice(2);
if (question) {
  const prompt = `<|im_start|>user\n${question}<|im_end|>\n<|im_start|>assistant\n`;
  console.log(tokeniser.encode(prompt).ids.join(" "));
} else {
  const ids = (await text(process.stdin)).match(/\d+/g);
  console.log(ids ? tokeniser.decode(ids.map(Number)) : "");
}
