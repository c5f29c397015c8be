// The tabs, each optimizer's sliders, and the rule's editor.

import "./landscape.js";
import "./mnist.js";
import { $, ask, bind, card, changed, choices, element, isMnist, latest, optimizers, readAddress, scene, showError } from "./scene.js";

const NOTCHES = 120;
const nameOf = (spec) => spec.split(":")[0];
const keysOf = (spec) => new Map(spec.slice(nameOf(spec).length + 1).split(",").filter(Boolean).map((item) => item.split("=")));

function setKey(place, key, value) {
  const { optims } = optimizers();
  const keys = keysOf(optims[place]).set(key, value);
  if (value === "") keys.delete(key);
  optims[place] = [nameOf(optims[place]), [...keys].map((pair) => pair.join("=")).join(",")].filter(Boolean).join(":");
  changed();
}

// A slider moves evenly in the logarithm of its value, or for a share in that of 1 − value.
function valueAt(notch, { low, high, share, zero }) {
  const size = Number((low * (high / low) ** (notch / NOTCHES)).toPrecision(2));
  const value = share ? Number((1 - size).toFixed(8)) : zero && notch === 0 ? 0 : size;
  return value > 0 && value < 1e-4 ? value.toExponential() : String(value);
}

const notchOf = (value, { low, high, share }) => NOTCHES * Math.max(0, Math.log((share ? 1 - value : value) / low) / Math.log(high / low));

function control(place, spec, { name, slider, default: usual }) {
  const ariaLabel = `${name} of ${nameOf(spec)}`;
  const value = keysOf(spec).get(name) ?? String(usual ?? "none");
  const row = element("div", { className: "key" }, element("span", {}, name));
  if (typeof usual === "boolean") {
    const box = element("input", { type: "checkbox", checked: value === "true", ariaLabel });
    box.oninput = () => setKey(place, name, String(box.checked));
    row.append(box);
    return row;
  }
  const field = element("input", { value, ariaLabel, spellcheck: false });
  const range = slider && element("input", { type: "range", max: NOTCHES, ariaLabel: `${ariaLabel}, slider` });
  const show = () => range && Object.assign(range, { value: notchOf(field.value, slider), ariaValueText: field.value });
  field.oninput = () => (show(), setKey(place, name, field.value.trim()));
  if (range) range.oninput = () => setKey(place, name, (field.value = range.ariaValueText = valueAt(Number(range.value), slider)));
  show();
  row.append(...[range, field].filter(Boolean));
  return row;
}

function optimizerCard(spec, place, keys) {
  const remove = element("button", { type: "button", ariaLabel: `Remove ${nameOf(spec)}` }, "Remove");
  remove.onclick = () => {
    optimizers().optims.splice(place, 1);
    drawn = "";
    $("new").focus();
    changed();
  };
  const [rate, ...others] = keys.map((key) => control(place, spec, key));
  const more = element("details", {}, element("summary", {}, "Other settings"), ...others);
  const title = element("div", { className: "title" }, element("b", {}, nameOf(spec)), remove);
  return card(null, title, rate ?? "", others.length ? more : "", element("p", { className: "error", hidden: true }));
}

// What the cards were made for. Making them again would take the slider from under the mouse.
let drawn = "";

const refresh = latest(async () => {
  const asked = structuredClone(optimizers());
  const { cards, mistake } = await ask("optimizers", asked);
  const layout = JSON.stringify([scene.tab, asked.optims.map(nameOf), cards.map((own) => own.keys)]);
  if (layout !== drawn) {
    $("optimizers").replaceChildren(...cards.map((own, place) => optimizerCard(asked.optims[place], place, own.keys)));
    drawn = layout;
  }
  cards.forEach(({ colour, error }, place) => {
    const own = $("optimizers").children[place];
    own.style.borderColor = colour ?? "";
    showError(own.querySelector(".error"), error);
  });
  showError($("mistake"), mistake?.message);
  const numbers = asked.rule.split("\n").map((_, row) => element("div", { className: row + 1 === mistake?.line ? "wrong" : "" }, row + 1));
  $("lines").replaceChildren(...numbers);
  $("rule").rows = numbers.length + 1;
});

function add(name) {
  const { optims } = optimizers();
  // Default rates are for networks, and hardly move on a landscape.
  const rate = isMnist() || ["adadelta", "prodigy", "mine.rule"].includes(name) ? "" : name === "sgd" ? ":lr=0.01" : ":lr=0.1";
  optims.push(name + rate);
  changed();
}

$("new").append(...choices.optimizers.map((name) => new Option(name)));
$("add").onclick = () => add($("new").value);
$("use").onclick = () => add("mine.rule");
$("save").onclick = () => element("a", { href: URL.createObjectURL(new Blob([scene.rule])), download: "mine.rule" }).click();
$("preset").addEventListener("input", () => (drawn = ""));
bind("rule");

for (const tab of ["landscape", "mnist"]) {
  $(`tab-${tab}`).onclick = () => ((scene.tab = tab), changed());
}
addEventListener("scene", () => {
  [$("landscape").hidden, $("mnist").hidden] = [isMnist(), !isMnist()];
  [$("tab-landscape").ariaPressed, $("tab-mnist").ariaPressed] = [!isMnist(), isMnist()];
  $("add").disabled = $("use").disabled = optimizers().optims.length >= 8;
  refresh();
}, { capture: true });

function open() {
  readAddress();
  drawn = "";
  changed();
}
addEventListener("hashchange", open);
open();
