// The paths over a landscape, and each optimizer's state at one step.

import { $, ask, bind, card, changed, choices, drawnWidth, element, heading, isMnist, latest, ofPreset, optimizers, pictureAddress, scene, showCommand, writeAddress } from "./scene.js";

const PLAY_SECONDS = 6;
let race;
// The surface that is shown, and what it was drawn for.
let surface;
let surfaceFor;
let playing;

const numbers = (text) => String(text).split(",").map((own) => (own.trim() === "" ? NaN : Number(own)));
const short = (number) => (number === null ? "too large" : number !== 0 && (Math.abs(number) < 1e-3 || Math.abs(number) >= 1e5) ? number.toExponential(2) : Number(number.toPrecision(4)));
// An empty `at` stands for the last step.
const step = () => (scene.at === "" ? race.steps : Math.max(0, Math.min(Math.floor(scene.at) || 0, race.steps)));

const refresh = latest(async () => {
  if (isMnist()) return;
  const [start, steps, width] = [numbers(scene.start), Number(scene.steps), drawnWidth($("stage"))];
  if (!start.every(Number.isFinite)) throw new Error("The start must be one or two numbers, as in -1.5,2");
  if (!Number.isInteger(steps) || steps < 1) throw new Error("The steps must be a whole number from 1 to 20000");
  const place = { preset: scene.preset, function: scene.function, range: scene.range, width };
  const drawnFor = (range) => JSON.stringify([{ ...place, range }, start.length]);
  const answer = await ask("race", { ...optimizers(), ...place, start, steps, surface: drawnFor(place.range) !== surfaceFor });
  if (answer.surface) {
    [surface, surfaceFor] = [answer.surface, drawnFor(answer.range)];
    $("surface").src = pictureAddress(surface.svg);
    await $("surface").decode();
  }
  // The view then stays still while the paths move.
  if (scene.function === place.function && scene.preset === place.preset) scene.range ||= answer.range;
  race = { ...answer, steps };
  $("losses").hidden = !race.losses;
  if (race.losses) $("losses").src = pictureAddress(race.losses);
  if (!isMnist()) showCommand(race.command);
  draw();
  writeAddress();
  dispatchEvent(new Event("raced"));
});

// From the landscape's coordinates to the surface's pixels.
function pixel(point) {
  const share = (axis) => (point[axis] - surface.ranges[axis][0]) / (surface.ranges[axis][1] - surface.ranges[axis][0]);
  const held = (own) => Math.max(-1e4, Math.min(own, 1e4));
  return [surface.corner[0] + held(share(0)) * surface.area[0], surface.corner[1] + held(1 - share(1)) * surface.area[1]];
}

function draw() {
  if (!race) return;
  const [canvas, at, axes] = [$("paths"), step(), race.variables.length];
  const zoom = (canvas.clientWidth * devicePixelRatio) / surface.size[0];
  [canvas.width, canvas.height] = surface.size.map((side) => side * zoom);
  const pen = canvas.getContext("2d");
  pen.scale(zoom, zoom);
  pen.rect(...surface.corner, ...surface.area);
  pen.clip();
  pen.lineJoin = "bevel";
  const runs = race.runs.filter((run) => !run.error);
  const last = (run) => Math.min(at, run.losses.length - 1);
  // On a curve all take the same way, so each has a lane above it.
  const place = (run, lane, t) => pixel(axes === 1 ? [run.points[t], run.losses[t]] : run.points.slice(2 * t, 2 * t + 2)).map((own, axis) => own - (axis && axes === 1 ? 9 * lane : 0));
  const dot = (centre, radius, colour) => {
    pen.beginPath();
    pen.arc(...centre, radius, 0, 7);
    Object.assign(pen, { fillStyle: colour, strokeStyle: "white", lineWidth: 1.2 });
    pen.fill();
    pen.stroke();
  };
  runs.forEach((run, index) => {
    pen.beginPath();
    let tip = [Infinity, Infinity];
    for (let t = 0; t <= last(run); t++) {
      const next = place(run, index + 1, t);
      // Steps too small to see are slow to draw.
      if (Math.abs(next[0] - tip[0]) + Math.abs(next[1] - tip[1]) > 1) pen.lineTo(...(tip = next));
    }
    Object.assign(pen, { strokeStyle: run.colour, lineWidth: 2.2 + 0.5 * Math.min(runs.length - 1 - index, 3) });
    pen.stroke();
  });
  if (runs.length) dot(place(runs[0], 0, 0), 5, "#222");
  runs.forEach((run, index) => dot(place(run, index + 1, last(run)), 6, run.colour));

  Object.assign($("scrub"), { max: race.steps, value: at });
  $("step").value = `step ${at}`;
  const state = (run) => {
    if (run.error) return card(null, element("p", { className: "error" }, run.error));
    const t = last(run);
    const part = (values, first) => values.slice(first * axes, (first + 1) * axes).map(short).join(", ");
    const states = t === 0 ? [] : run.names.map((name, index) => [name, part(run.states, (t - 1) * run.names.length + index)]);
    const rows = [[race.variables.join(", "), part(run.points, t)], ["loss", short(run.losses[t])], ...states];
    const ending = run.diverged && at >= run.diverged ? ` diverged at step ${run.diverged}` : "";
    return card(run.colour, heading(run.label), ending, element("dl", {}, ...rows.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)])));
  };
  $("states").replaceChildren(...race.runs.map(state));
}

function pause() {
  cancelAnimationFrame(playing);
  playing = undefined;
  $("play").textContent = "Play";
  writeAddress();
}

// Slow at first, where most happens.
function play() {
  const from = step() >= race.steps ? 0 : Math.sqrt(step() / race.steps);
  const began = performance.now();
  const frame = () => {
    const share = from + (performance.now() - began) / 1000 / PLAY_SECONDS;
    scene.at = share >= 1 ? "" : Math.round(race.steps * share ** 2);
    draw();
    if (share >= 1) pause();
    else playing = requestAnimationFrame(frame);
  };
  $("play").textContent = "Pause";
  frame();
}

function startAt(point) {
  const digits = (axis) => Math.max(0, Math.min(20, 2 - Math.floor(Math.log10(surface.ranges[axis][1] - surface.ranges[axis][0]))));
  scene.start = point.slice(0, race.variables.length).map((own, axis) => Number(own.toFixed(digits(axis)))).join(",");
  changed();
}

function pointAt(event) {
  if (!race || event.buttons !== 1) return;
  const at = [event.offsetX, event.offsetY].map((own) => (own * surface.size[0]) / $("paths").clientWidth);
  const shares = at.map((own, axis) => (own - surface.corner[axis]) / surface.area[axis]);
  if (shares.some((share) => share < 0 || share > 1)) return;
  startAt(surface.ranges.map(([low, high], axis) => low + (high - low) * (axis ? 1 - shares[1] : shares[0])));
}

$("paths").onmousedown = $("paths").onmousemove = pointAt;
$("paths").onkeydown = (event) => {
  const move = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key];
  if (!move || !race) return;
  event.preventDefault();
  startAt(numbers(scene.start).map((own, axis) => own + (move[axis] * (surface.ranges[axis][1] - surface.ranges[axis][0])) / 40));
};
$("play").onclick = () => race && (playing ? pause() : play());
$("scrub").oninput = () => {
  scene.at = $("scrub").value === $("scrub").max ? "" : Number($("scrub").value);
  pause();
  draw();
};
$("fit").onclick = () => ((scene.range = ""), changed());
$("preset").append(...choices.presets.map(({ name }) => new Option(name)));
bind("preset", () => (pause(), Object.assign(scene, ofPreset(scene.preset))));
bind("function", () => {
  scene.range = "";
  if (/\by\b/.test(scene.function) && numbers(scene.start).length === 1) scene.start += ",1";
});
bind("start", () => (scene.range = ""));
bind("steps");
addEventListener("scene", () => {
  // The sentence is about the example as it comes.
  const { range, at, ...usual } = ofPreset(scene.preset);
  const isUsual = Object.keys(usual).every((key) => String(usual[key]) === String(scene[key]));
  $("shows").textContent = choices.presets.find(({ name }) => name === usual.preset).shows + ".";
  $("shows").style.visibility = isUsual ? "" : "hidden";
  refresh();
});
addEventListener("resize", refresh);
