"""The playground's page in Chromium. With SCREENSHOTS set, pictures go to that folder."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from gradrace._command import binary

CHROMIUM, PATH = shutil.which("chromium"), os.environ["PATH"]
pytestmark = pytest.mark.skipif(not (CHROMIUM or os.environ.get("CI")), reason="needs chromium")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def playground():
    words = [binary(), "play", "--port", "0", "--no-open"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as server:
        try:
            with sync_playwright() as tool:
                environment = {**os.environ, "PATH": PATH}
                browser = tool.chromium.launch(executable_path=CHROMIUM, env=environment)
                yield browser, server.stdout.readline().strip()
        finally:
            server.send_signal(signal.SIGINT)
        assert server.wait(10) == 130


@pytest.fixture(params=[1280, 390])
def page(playground, request):
    browser, address = playground
    page, faults = browser.new_page(viewport={"width": request.param, "height": 800}), []
    page.on("pageerror", lambda error: faults.append(error))
    own = (address, "data:", "blob:")
    page.on("request", lambda asked: asked.url.startswith(own) or faults.append(asked.url))
    page.goto(address)
    expect(page.locator("#states .card")).to_have_count(3)
    yield page
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{request.node.name}.png"), full_page=True)
    assert not faults and page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.close()


def test_paths_follow_the_start_and_the_sliders_and_the_address_holds_them(page):
    command, adam = page.locator("#command"), page.locator("#states .card").last
    before = adam.inner_text()
    page.click("#paths", position={"x": 150, "y": 150})
    expect(command).not_to_contain_text("--start=0,0")
    page.get_by_label("lr of adam, slider").press("ArrowRight")
    expect(command).to_contain_text("adam:lr=0.11,beta2=0.99")
    assert adam.inner_text() != before
    page.locator("#paths").press("ArrowLeft")
    page.locator("#play").press("Enter")
    expect(page.locator("#play")).to_have_text("Pause")
    page.locator("#scrub").fill("30")
    expect(page.locator("#play")).to_have_text("Play")
    expect(adam).to_contain_text("grad_sq")
    page.wait_for_url("**at=30*")
    shown = command.text_content(), adam.inner_text()
    page.reload()
    expect(command).to_have_text(shown[0])
    assert adam.inner_text() == shown[1]


def test_mistakes_are_shown_at_their_line_and_text_stays_text(page):
    page.select_option("#preset", "cubic")
    page.click("#use")
    expect(page.locator("#states .card").last).to_contain_text("mine.rule")
    page.fill("#function", "x^2 +")
    expect(page.locator("#error")).to_contain_text("cannot read the function")
    page.fill("#function", "abs(x - 3)")
    expect(page.locator("#error")).to_be_hidden()
    expect(page.locator("#command")).to_contain_text("abs(x - 3)")
    page.goto(page.url.split("#")[0] + "#preset=cubic&optim=sgd:name=<img id%3Dx>&optim=<b id%3Dx>")
    expect(page.locator("#states")).to_contain_text("<b id=x>")
    page.fill("#rule", "state m\nm = 0.9*m + g\nw -= lr * q")
    expect(page.locator("#lines .wrong")).to_have_text("3")
    expect(page.locator("#mistake")).to_contain_text("`q`")
    assert page.locator("#x").count() == 0


def test_training_starts_only_when_asked_and_its_model_reads_a_drawing(page):
    asked = []
    page.on("request", lambda own: asked.append(own.url))
    page.goto(page.url.split("#")[0] + "#tab=mnist&mnist=adam:lr=0.01&mnist=mine.rule&epochs=200")
    expect(page.locator("#command")).to_contain_text("--epochs 200")
    assert not any(url.endswith("/train") for url in asked)
    page.click("#train")
    expect(page.locator("#runs")).to_contain_text("test accuracy")
    page.click("#stop")
    expect(page.locator("#runs .card").last).to_contain_text("stopped")
    page.fill("#epochs", "5")
    page.click("#train")
    expect(page.locator("#runs .card")).to_contain_text(["done", "done"])
    page.locator("#pad").scroll_into_view_if_needed()
    box = page.locator("#pad").bounding_box()
    for place, (x, y) in enumerate([(0.25, 0.2), (0.75, 0.2), (0.4, 0.85)]):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=5)
        if place == 0:
            page.mouse.down()
    page.mouse.up()
    expect(page.locator("#answers b").first).to_have_text("7")
