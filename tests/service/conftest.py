import pytest
from servers import fix_phrase, serving


@pytest.fixture(scope="package")
def running(tmp_path_factory):
    path = tmp_path_factory.mktemp("service") / "people.db"
    options = {"origins": ["HTTPS://App.example:443/"], "upload_megabytes": 3, "demo": True}
    with serving(str(path), **options) as client:
        yield client


@pytest.fixture
def client(running, monkeypatch):
    """Of a server with nobody enrolled."""
    fix_phrase(monkeypatch)
    yield running
    gallery = running.server.service.gallery
    for name in {each.name for each in gallery.audit()} - {None}:
        gallery.remove(name)
