// Highlighting for .drop and for kernels. It only colours words: the engine's parser judges the text.

import { StreamLanguage } from "@codemirror/language";

/** A language from patterns by token name. The first to match wins; a null name leaves the text plain. */
function language(lineComment: string, tokens: [name: string | null, pattern: RegExp][]) {
  return StreamLanguage.define({
    languageData: { commentTokens: { line: lineComment } },
    token(stream) {
      if (stream.match(lineComment)) {
        stream.skipToEnd();
        return "comment";
      }
      const token = tokens.find(([, pattern]) => stream.match(pattern));
      if (!token) stream.next();
      return token?.[0] ?? null;
    },
  });
}

const name = /^[A-Za-z_]\w*/;

export const drop = language("#", [
  ["keyword", /^(size|input|weight|output|if|then|else)\b/],
  ["typeName", /^([fiu]32|[fi]16|[iu][48]|bool)\b/],
  ["keyword", /^(sum|(arg)?(max|min))(?=\s*\[)/],
  ["macroName", /^[A-Za-z_]\w*(?=\s*\()/],
  ["typeName", /^[A-Za-z_]\w*(?=\s*\[)/],
  [null, name],
  ["number", /^(0x[\da-f]+|\d+\.?\d*(e[+-]?\d+)?)/i],
]);

/** The language of a kernel's source. */
export const languageOf = (source: string) => (source.startsWith("(module") ? wat : kernel);

const wat = language(";;", [
  [null, /^(\$\w+|local\.[gs]et)/],
  ["keyword", /^(module|type|import|export|func|param|result|local|memory|loop|if|then|br_if)\b/],
  ["macroName", /^\w+\.[\w.]+/],
  ["typeName", /^(v128|[fi]32(x4)?)\b/],
  [null, name],
  ["number", /^-?(0x[\da-f]+|\d+)/],
]);

/** WGSL, C and CUDA. */
export const kernel = language("//", [
  ["comment", /^\/\*.*?(\*\/|$)/],
  [
    "keyword",
    /^(#\w+|static|extern|typedef|fn|let|var|const|override|struct|enable|for|while|loop|if|else|break|continue|return)\b/,
  ],
  ["typeName", /^(void|long|unsigned|(float|int)[s4]?|array|bool|[fiu]32|f16|vec[234][fhiu]?)\b/],
  ["macroName", /^(@\w+|[A-Za-z_]\w*(?=\())/],
  [null, name],
  ["number", /^(0x[\da-f]+|\d+\.?\d*(e[+-]?\d+)?)[fhiu]?/i],
]);
