"""How long the playground takes to show a change, in Chromium."""

import argparse
import shutil
import statistics
import subprocess

from measure import ENVIRONMENT, print_table

# From the input event until the answer is drawn, and until the frame that shows it begins.
CHANGES = """async ([selector, values]) => {
  const field = document.querySelector(selector), times = [];
  for (const value of values) {
    const raced = new Promise((done) => addEventListener("raced", done, { once: true }));
    const began = performance.now();
    field.value = value;
    field.dispatchEvent(new Event("input"));
    await raced;
    await new Promise(requestAnimationFrame);
    times.push(performance.now() - began);
    await new Promise((done) => setTimeout(done, 100));
  }
  return times;
}"""
CASES = {
    "Move a slider": ("#optimizers input[type=range]", [str(60 + n) for n in range(40)]),
    "Edit the rule": ("#rule", [f"state m\nm = 0.{50 + n}*m + g\nw -= lr*m" for n in range(40)]),
    "Type a function": ("#function", [f"x^2 - y^2 + y^4/{n + 2}" for n in range(40)]),
}


def play(options: argparse.Namespace) -> None:
    """Five optimizers and 1,000 steps."""
    from playwright.sync_api import sync_playwright

    optims = ["adam:lr=0.05", "adagrad:lr=0.1", "adadelta", "rmsprop:lr=0.02", "mine.rule"]
    scene = "#preset=saddle&steps=1000" + "".join(f"&optim={own}" for own in optims)
    words, rows = [options.binary, "play", "--port", "0", "--no-open"], []
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, env=ENVIRONMENT) as server:
        try:
            with sync_playwright() as tool:
                assert server.stdout
                page = tool.chromium.launch(executable_path=shutil.which("chromium")).new_page()
                page.goto(server.stdout.readline().strip() + scene)
                page.wait_for_selector("#states .card")
                for name, case in CASES.items():
                    times = sorted(page.evaluate(CHANGES, list(case)))
                    rows.append([name, f"{statistics.median(times):.0f}", f"{times[-4]:.0f}"])
        finally:
            server.terminate()
    print_table(["", "median, ms", "nine in ten within"], rows)
