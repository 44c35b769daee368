"""The example, served on loopback to a real Chromium whose camera and microphone are files."""

import runpy
import shutil
import socket
import threading
import time
import urllib.request
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
import uvicorn
from clips import DEMO, FPS, RATE, demo_frames, demo_samples
from selenium import webdriver
from selenium.webdriver.support.ui import WebDriverWait

pytestmark = pytest.mark.filterwarnings("ignore:The opentelemetry:DeprecationWarning")  # FastAPI's
APP = Path(__file__).parent.parent / "examples/webapp/app.py"
FLAGS = (
    "--headless --no-sandbox --disable-gpu --disable-dev-shm-usage --no-first-run "
    "--no-proxy-server --disable-background-networking --disable-component-update "
    "--use-fake-ui-for-media-stream --use-fake-device-for-media-stream"
)


@pytest.fixture(scope="module")
def address():
    config = uvicorn.Config(
        runpy.run_path(str(APP))["app"], log_level="error", ws="none", loop="asyncio"
    )
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        while thread.is_alive() and not server.started:
            time.sleep(0.02)
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        server.should_exit = True
        thread.join()


def test_a_bad_upload_gets_its_cause(address):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError) as caught:
        opener.open(f"{address}check", DEMO.read_bytes()[:900])
    with caught.value as response:
        assert (response.code, b"cut short" in response.read()) == (400, True)


@pytest.mark.parametrize(("direction", "verdict"), [(1, "live"), (-1, "spoof")])
def test_the_page_records_uploads_and_shows_the_verdict(address, tmp_path, direction, verdict):
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (browser and driver):
        pytest.skip("needs chromium and chromedriver")
    with av.open(str(tmp_path / "camera.y4m"), "w") as out:
        stream = out.add_stream("rawvideo", FPS)
        stream.codec_context.height, stream.codec_context.width = demo_frames().shape[1:3]
        for image in demo_frames():
            out.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
    soundfile.write(tmp_path / "microphone.wav", np.array(demo_samples()[::direction]), RATE)
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    for flag in (
        *FLAGS.split(),
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        f"--use-file-for-fake-video-capture={tmp_path / 'camera.y4m'}",
        f"--use-file-for-fake-audio-capture={tmp_path / 'microphone.wav'}",
    ):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as page:
        page.get(address)
        page.find_element("tag name", "button").click()
        shown = WebDriverWait(page, 60).until(lambda _: page.find_element("id", "verdict").text)
        assert shown == verdict, page.find_element("id", "message").text
