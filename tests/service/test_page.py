import numpy as np
from browsers import browsing
from people import EARLY, LATE
from servers import PHRASE, streamed, take

from avbio.service import outcomes
from avbio.streaming.hints import HINTS

LEAD = 2  # seconds to get from the preview to the recording


def test_a_person_signs_up_logs_in_is_refused_a_replay_and_is_locked_out(client, tmp_path):
    with browsing(client.address, tmp_path, *take(EARLY, LEAD, 5)) as page:
        page.start("signup", "ana")
        page.go_through(until="recording")
        assert page.part("phrase").text.split() == PHRASE.split()
        assert page.driver.execute_script("return document.documentElement.scrollWidth") == 375
        page.wait(lambda: float(page.part("level").get_property("value")) > 0.3)
        page.wait_for("done")
        assert page.part("message").text == "You are signed up."
        page.wait(lambda: page.driver.find_element("id", "answer").text)
    with browsing(client.address, tmp_path, *take(LATE, LEAD, 5)) as page:
        shown = []
        for number in range(3):
            for _ in range(4 if number == 2 else 0):  # further failures, without the wait
                client.stream(client.open("login", "ana"), streamed(LATE))
            page.driver.refresh()
            page.start("login", "ana")
            shown.append((page.go_through(), page.part("message").text))
    assert [outcome for outcome, _ in shown] == ["passed", "not_confirmed", "locked"]
    assert shown[2][1].startswith("There have been too many tries. Try again in ")
    trail = [e.reason for e in client.server.service.gallery.audit("ana") if e.event == "login"]
    assert trail == ["match", *["replay"] * 5, "locked"]


def test_a_refused_camera_is_explained_in_the_applications_own_words(client, tmp_path):
    with browsing(client.address, tmp_path, *take((0, 1)), allowed=False) as page:
        page.start("check", None)
        assert page.go_through() == "camera_refused"
        assert "blocked" in page.part("message").text
        script = "arguments[0].texts = {camera_refused: '<b>Cámara</b>'}"
        page.driver.execute_script(script, page.capture)
        assert (page.part("message").text, page.part("button").text) == (
            "<b>Cámara</b>",
            "Try again",
        )
        texts = page.driver.execute_script("return customElements.get('avbio-capture').texts")
    assert {*outcomes._SHOWN, *(f"hint_{each}" for each in HINTS)} <= set(texts)
    assert "spoof" not in str(texts).lower()


def test_a_hint_is_shown_and_a_lost_connection_ends_the_attempt(client, tmp_path):
    frames, samples = take(EARLY)
    with browsing(client.address, tmp_path, np.full_like(frames, 128), samples * 0) as page:
        page.start("check", None)
        page.go_through(until="recording")
        page.wait(lambda: page.part("hint").text == "Put your face in the oval.")
        assert page.part("hint").get_attribute("aria-live") == "polite"
        assert page.part("bar").accessible_name == "Progress"
        for connection in list(client.server.server_state.connections):
            connection.loop.call_soon_threadsafe(connection.transport.abort)
        page.wait_for("done")
        assert page.capture.get_attribute("outcome") == "connection_lost"
        assert page.part("video").get_property("srcObject") is None
