// Ranks the user's passages by how near their meaning is to a question's.

import { type Embed, loadEmbedder } from "./embed.js";

const SHOWN = 10;

const form = document.forms[0];
const vectors = new Map<string, Float32Array>();

async function search(embed: Embed) {
  const fields = new FormData(form);
  const lines = String(fields.get("text")).split("\n");
  const passages = [...new Set(lines.map((line) => line.trim()).filter(Boolean))];
  const question = await embed(String(fields.get("question")));
  const matches = [];
  for (const [at, passage] of passages.entries()) {
    say(`Reading passage ${at + 1} of ${passages.length}…`);
    const vector = vectors.get(passage) ?? (await embed(passage));
    vectors.set(passage, vector);
    matches.push({ passage, cosine: vector.reduce((sum, value, axis) => sum + value * question[axis], 0) });
  }
  const best = matches.sort((a, b) => b.cosine - a.cosine).slice(0, SHOWN);
  document.querySelector("ol")?.replaceChildren(...best.map(itemOf));
  say("The nearest passage comes first.");
}

function itemOf({ passage, cosine }: { passage: string; cosine: number }) {
  const item = document.createElement("li");
  item.append(
    Object.assign(document.createElement("meter"), { value: cosine, ariaLabel: "Nearness" }),
    passage,
  );
  return item;
}

function say(text: unknown) {
  document.querySelector("[role=status]")?.replaceChildren(String(text));
}

/** The button is off while the model is at work. */
async function whileBusy(work: () => Promise<void>) {
  form.querySelector("button")?.toggleAttribute("disabled", true);
  await work();
  form.querySelector("button")?.toggleAttribute("disabled", false);
}

whileBusy(async () => {
  const embed = await loadEmbedder();
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    void whileBusy(() => search(embed).catch(say));
  });
  say("Ready.");
}).catch(say);
