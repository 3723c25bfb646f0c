// What every contender runs on, which the page's address gives.

const query = new URLSearchParams(location.search);

export const backend = query.get("device") === "wasm" ? "wasm" : "webgpu";
/** Of wasm. */
export const threads = Number(query.get("threads"));
