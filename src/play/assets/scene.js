// The scene, which the page's address holds, and the way to the server.

export const $ = (id) => document.getElementById(id);

// Children that are strings become text, and never markup.
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function card(colour, ...children) {
  const made = element("div", { className: "card" }, ...children);
  made.style.borderColor = colour ?? "";
  return made;
}

// An optimizer's label. Lines break between its settings.
export const heading = (label) => element("b", {}, ...label.split(/(?<=[:,])/).flatMap((part) => [part, element("wbr", {})]));

export function showError(place, message) {
  place.hidden = !message;
  place.textContent = message ?? "";
}

// Lines break between words, and not inside a flag.
export const showCommand = (command) => $("command").replaceChildren(...command.split(/(?<= )/).map((word) => element("span", {}, word)));

// A picture in an <img> can run no script.
export const pictureAddress = (svg) => `data:image/svg+xml,${encodeURIComponent(svg)}`;

// The width to draw at, so that the text of a picture is as large as the page's.
export const drawnWidth = (place) => (place.clientWidth * 14) / parseFloat(getComputedStyle(place).fontSize);

export async function ask(path, question = {}) {
  const body = JSON.stringify(question);
  const response = await fetch(path, { method: "POST", body, keepalive: path === "stop" }).catch(() => {
    throw new Error("gradrace does not answer. Start `gradrace play` again.");
  });
  if (response.ok) return response.json();
  throw new Error(response.status === 400 ? (await response.json()).error : await response.text());
}

// The last error of each kind of work.
const errors = new Map();

// Calls `work` again when it has ended if it was asked for meanwhile, so a drag never builds a queue.
export function latest(work) {
  const tell = (message) => {
    errors.set(work, message);
    showError($("error"), [...errors.values()].find(Boolean));
  };
  let isBusy = false;
  let isDue = false;
  return async () => {
    isDue = true;
    if (isBusy) return;
    for (isBusy = true; isDue; ) {
      isDue = false;
      await work().then(() => tell(), (error) => tell(error.message));
    }
    isBusy = false;
  };
}

export const choices = await ask("choices");
// `optim` has the specs on the landscape, and `mnist` those that train.
export const scene = {};
const LISTS = ["optim", "mnist"];

export function ofPreset(name) {
  const own = choices.presets.find((preset) => preset.name === name) ?? choices.presets.find((preset) => preset.name === "beale");
  return { preset: own.name, function: own.function, start: own.start.join(","), steps: own.steps, optim: [...own.optims], range: "", at: "" };
}

export function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const usual = { tab: "landscape", rule: choices.rule, mnist: ["adagrad", "adadelta", "adam"], model: choices.models[0][0], epochs: 20 };
  Object.assign(scene, usual, ofPreset(given.get("preset")));
  for (const key of Object.keys(scene).filter((key) => given.has(key))) {
    scene[key] = LISTS.includes(key) ? given.getAll(key).filter(Boolean).slice(0, 8) : given.get(key);
  }
}

let saving;
// Browsers allow only a few changes of the address in a second.
export function writeAddress() {
  saving ??= setTimeout(() => {
    const pairs = Object.entries(scene).flatMap(([key, value]) => (value.length === 0 ? [""] : [value].flat()).map((own) => [key, own]));
    history.replaceState(null, "", `#${new URLSearchParams(pairs)}`);
    saving = undefined;
  }, 300);
}

export const isMnist = () => scene.tab === "mnist";
export const optimizers = () => ({ optims: isMnist() ? scene.mnist : scene.optim, rule: scene.rule });

// Says that the scene has changed.
export function changed() {
  writeAddress();
  dispatchEvent(new Event("scene"));
}

// Keeps a field and a part of the scene alike. `also` runs after the user's change.
export function bind(key, also = () => {}) {
  $(key).addEventListener("input", () => {
    scene[key] = $(key).value;
    also();
    changed();
  });
  addEventListener("scene", () => {
    if ($(key).value !== String(scene[key])) $(key).value = scene[key];
  });
}
