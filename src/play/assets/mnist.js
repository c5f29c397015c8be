// Training on MNIST, and reading a digit that the user draws.

import { $, ask, bind, card, choices, drawnWidth, element, heading, isMnist, latest, optimizers, pictureAddress, scene, showCommand, showError } from "./scene.js";

let job = 0;
// The number of the test image that is read in place of the drawing.
let example;
let isBlank = true;

const question = () => ({ ...optimizers(), model: scene.model, epochs: Math.max(0, Math.floor(scene.epochs) || 0) });
const curves = ["Test accuracy by epoch", "Training loss by epoch"].map((alt) => element("img", { alt }));
$("curves").append(...curves.map((picture) => element("div", {}, picture)));

async function train() {
  const own = (job = await ask("train", question()));
  $("stop").disabled = false;
  $("train").textContent = "Start again";
  for (let seen = 0, running = true; running; ) {
    const progress = await ask("progress", { job: own, seen, width: drawnWidth(curves[0].parentNode) });
    if (own !== job) return;
    if (!progress) throw new Error("Another tab has started its own training, which stopped this one.");
    ({ seen, running } = progress);
    progress.curves.forEach((svg, place) => (curves[place].src = pictureAddress(svg)));
    const row = ({ label, colour, epochs, accuracy, ending }) => card(colour, heading(label), element("div", {}, [`epoch ${epochs}`, accuracy && `test accuracy ${accuracy}`, ending].filter(Boolean).join(", ")));
    $("runs").replaceChildren(...progress.rows.map(row));
  }
  $("stop").disabled = true;
  $("train").textContent = "Train";
  read();
}

const pen = $("pad").getContext("2d", { willReadFrequently: true });
let tip = [56, 24];

const read = latest(async () => {
  const seen = $("seen").getContext("2d");
  const say = (text) => $("answers").replaceChildren(element("p", { className: "hint" }, text));
  if (isBlank && example === undefined) return seen.clearRect(0, 0, 28, 28), say("Train first, and then draw one digit.");
  const pixels = example === undefined ? [...pen.getImageData(0, 0, 112, 112).data.filter((_, place) => place % 4 === 0)] : null;
  try {
    const answer = await ask("read", { job, pixels, example });
    seen.putImageData(new ImageData(Uint8ClampedArray.from(answer.seen.flatMap((shade) => [shade, shade, shade, 255])), 28), 0, 0);
    const line = ({ label, digit, probability }) => element("p", {}, element("b", {}, digit), ` ${probability} sure, ${label}`);
    $("answers").replaceChildren(...answer.answers.map(line));
  } catch (error) {
    say(error.message);
  }
});

function clear(shown) {
  pen.fillStyle = "white";
  pen.fillRect(0, 0, 112, 112);
  [isBlank, example] = [true, shown];
  read();
}

function moveTip(to, draws) {
  if (draws) {
    Object.assign(pen, { lineWidth: 9, lineCap: "round" });
    pen.beginPath();
    pen.moveTo(...tip);
    pen.lineTo(...to);
    pen.stroke();
    [isBlank, example] = [false, undefined];
    read();
  }
  tip = to;
}

const under = (event) => [event.offsetX, event.offsetY].map((own) => (own * 112) / $("pad").clientWidth);
$("pad").onpointerdown = (event) => (moveTip(under(event)), moveTip(under(event), true));
$("pad").onpointermove = (event) => event.buttons === 1 && moveTip(under(event), true);
$("pad").onkeydown = (event) => {
  const move = { ArrowLeft: [-8, 0], ArrowRight: [8, 0], ArrowUp: [0, -8], ArrowDown: [0, 8] }[event.key];
  if (!move) return;
  event.preventDefault();
  moveTip(tip.map((own, axis) => Math.max(8, Math.min(own + move[axis], 104))), !event.shiftKey);
};
$("clear").onclick = () => clear();
$("example").onclick = () => clear(Math.floor(Math.random() * 10000));
clear();

const stop = () => job && ask("stop", { job }).catch(() => {});
$("train").onclick = () => (showError($("refusal")), train().catch((error) => showError($("refusal"), error.message)));
$("stop").onclick = stop;
addEventListener("pagehide", stop);

$("model").append(...choices.models.map(([layers, name]) => new Option(name, layers)));
bind("model");
bind("epochs");
addEventListener("scene", latest(async () => {
  if (isMnist()) showCommand(await ask("command", question()));
}));
