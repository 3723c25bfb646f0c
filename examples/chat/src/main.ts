import { type Chat, loadChat } from "./chat.js";

const [form] = document.forms;
const [list, fields] = [document.querySelector("ol"), form.querySelector("fieldset")];
const input = form.elements.namedItem("message") as HTMLInputElement;

function show(status: string) {
  document.querySelector("[role=status]")?.replaceChildren(status);
}

function addItem(text: string) {
  const item = document.createElement("li");
  item.textContent = text;
  list?.append(item);
  return item;
}

async function send(chat: Chat) {
  const message = input.value;
  addItem(message);
  const [item, start] = [addItem(""), performance.now()];
  let tokens = 0;
  for await (const answer of chat.answer(message)) {
    item.textContent = answer;
    show(`${((1e3 * ++tokens) / (performance.now() - start)).toFixed(0)} tokens a second`);
    // Wasm runs on this thread, which must also draw.
    await new Promise((resolve) => setTimeout(resolve));
  }
  input.value = "";
}

async function busy(work: () => Promise<void>) {
  fields?.toggleAttribute("disabled", true);
  await work().catch((error) =>
    show(error instanceof RangeError ? "The context is full. Start a new chat." : `${error}`),
  );
  fields?.toggleAttribute("disabled", false);
  input.focus();
}

await busy(async () => {
  const chat = await loadChat();
  form.onsubmit = (event) => {
    event.preventDefault();
    void busy(() => send(chat));
  };
  form.onreset = () => {
    chat.reset();
    list?.replaceChildren();
  };
  show("Ready.");
});
