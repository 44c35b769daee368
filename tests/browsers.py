"""A real Chromium whose camera and microphone are files."""

import os
import shutil
from contextlib import contextmanager

import av
import pytest
import soundfile
from clips import FPS, RATE
from selenium import webdriver
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.ui import WebDriverWait

_FLAGS = (
    "--headless --disable-gpu --disable-dev-shm-usage --no-first-run --no-proxy-server "
    "--disable-background-networking --disable-component-update --use-fake-device-for-media-stream"
)


class Page:
    def __init__(self, driver):
        self.driver = driver

    @property
    def capture(self):
        return self.driver.find_element("tag name", "avbio-capture")

    def part(self, name):
        return self.capture.shadow_root.find_element("css selector", f"#{name}")

    def wait(self, condition):
        return WebDriverWait(self.driver, 60, 0.02).until(lambda _: condition())

    def wait_for(self, *states):
        self.wait(lambda: self.capture.get_attribute("state") in states)
        return self.capture.get_attribute("state")

    def press(self, *keys):
        webdriver.ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def start(self, kind, name):
        """From here on, the keyboard alone."""
        self.driver.find_element("css selector", f"[value={kind}]").click()
        self.press(*([] if kind == "check" else [Keys.TAB, name]), Keys.TAB, Keys.ENTER)

    def go_through(self, until="done"):
        for state in ("preview", "ready"):
            if self.wait_for(state, "done") in (until, "done"):
                break
            self.press(Keys.ENTER)
        self.wait_for(until, "done")
        return self.capture.get_attribute("outcome")


@contextmanager
def browsing(address, folder, frames, samples, allowed=True, fps=FPS):
    """At a phone's width of 375 pixels."""
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (browser and driver):
        stop = pytest.fail if os.environ.get("AVBIO_REQUIRE_SERVERS") else pytest.skip
        stop("needs chromium and chromedriver")
    with av.open(str(folder / "camera.y4m"), "w") as out:
        stream = out.add_stream("rawvideo", fps)
        stream.codec_context.height, stream.codec_context.width = frames.shape[1:3]
        for image in frames:
            out.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
    soundfile.write(folder / "microphone.wav", samples, RATE)
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    options.add_experimental_option(
        "mobileEmulation", {"deviceMetrics": {"width": 375, "height": 740, "pixelRatio": 2}}
    )
    for flag in (
        *_FLAGS.split(),
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
        "--use-fake-ui-for-media-stream" if allowed else "--deny-permission-prompts",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        f"--use-file-for-fake-video-capture={folder / 'camera.y4m'}",
        f"--use-file-for-fake-audio-capture={folder / 'microphone.wav'}",
    ):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        opened.get(f"http://{address}/")
        yield Page(opened)
