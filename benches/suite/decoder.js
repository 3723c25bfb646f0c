// A decoder, tuned in Chromium, against onnxruntime-web and wllama.

import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { main, root } from "../../scripts/run.js";
import { openBrowser } from "./browser.js";
import { backendOf, backendOptions } from "./options.js";
import { keepLog } from "./tuning.js";

const usage = `Usage: node benches/suite/decoder.js MODEL.onnx [--context 512] [--time 5m] [--rounds 7] [--gguf FILE] [--logs DIR] [--device wasm --threads N]

Needs \`npm run build\` and \`npm ci --prefix benches\`. --time 0 takes the default schedules, and --rounds 0 only compares the logits.
With --gguf, the file that benches/native/decoders.py leaves in its logs, wllama races too. A finished tuning is replayed.`;

await main(async () => {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      ...backendOptions,
      context: { type: "string", default: "512" },
      time: { type: "string", default: "5m" },
      rounds: { type: "string", default: "7" },
      gguf: { type: "string" },
      logs: { type: "string", default: join(root, "benches/suite/logs") },
    },
  });
  if (!positionals[0]) throw new Error(usage);
  const [file, backend, { context, time, gguf }] = [resolve(positionals[0]), backendOf(values), values];
  const [model, source] = [basename(file), dirname(file)];
  const files = { model, external: readdirSync(source).filter((name) => name.startsWith(`${model}.`)) };
  const folder = join(values.logs, `${basename(source)}-${model}-context${context}-${time}${backend.suffix}`);
  const finished = join(folder, "trials.json");
  const trials = existsSync(finished)
    ? JSON.parse(readFileSync(finished, "utf8"))
    : time === "0"
      ? 0
      : undefined;
  const search = { context: Number(context), seed: 1, ...(trials === undefined ? { time } : { trials }) };

  const browser = await openBrowser(backend, {
    "/models/": source,
    "/wllama/": join(root, "benches/node_modules/@wllama/wllama/esm"),
    ...(gguf && { "/gguf/": dirname(resolve(gguf)) }),
  });
  const measuring = browser.inPage(async (page) => {
    await keepLog(page, folder);
    const result = await page.evaluateHandle(({ files, search }) => suite.tuneDecoder(files, search), {
      files,
      search,
    });
    writeFileSync(finished, JSON.stringify(await result.evaluate(({ trials }) => trials)));
    writeFileSync(
      join(folder, "manifest.json"),
      await result.evaluate(({ files }) => files["manifest.json"] ?? ""),
    );
    const given = { files, rounds: Number(values.rounds), gguf: gguf && basename(gguf) };
    return result.evaluate(
      (result, { files, rounds, gguf }) => suite.compareDecoder(files, result, rounds, gguf),
      given,
    );
  });
  const { error, steps, prompt, rates } = await measuring.finally(browser.close);
  console.log(
    `Over ${steps} steps, the logits differ from onnxruntime-web's by at most ${error.toExponential(1)} of the largest.`,
  );
  console.log(`\n| Tokens a second | A prompt of ${prompt} | Decoding after it |\n|---|--:|--:|`);
  for (const [name, rounds] of Object.entries(rates)) {
    const sorted = [0, 1].map((phase) => Float64Array.from(rounds, (round) => Number(round[phase])).sort());
    const cells = sorted.map((own) => own[own.length >> 1]?.toFixed(1));
    console.log(`| ${name} | ${cells.join(" | ")} |`);
  }
});
