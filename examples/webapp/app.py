"""A page that records a clip in the browser, and the server that judges it.

pip install . fastapi uvicorn
uvicorn --app-dir examples/webapp app:app
"""

from pathlib import Path

from fastapi import FastAPI, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

import avbio

MOST_BYTES = 50_000_000
LIMITS = avbio.Limits(max_seconds=60, max_pixels=3840 * 2160)
TIMEOUT_SECONDS = 20

app = FastAPI(title="avbio example", openapi_url=None)
model = avbio.load_model()  # one model serves every request


@app.get("/")
def page() -> FileResponse:
    return FileResponse(Path(__file__).with_name("index.html"))


@app.post("/check")
async def check(request: Request) -> dict[str, str | None]:
    """The body is the recording. The score stays here, since it would guide an attacker."""
    upload = bytearray()
    async for piece in request.stream():
        upload += piece
        if len(upload) > MOST_BYTES:
            raise HTTPException(413, "The recording is too large.")
    try:
        result = await run_in_threadpool(
            avbio.check_liveness, upload, model=model, limits=LIMITS, timeout=TIMEOUT_SECONDS
        )
    except avbio.DeadlineError:
        raise HTTPException(503, "The check took too long. Try again.") from None
    except (avbio.MediaError, avbio.LimitError) as error:
        raise HTTPException(400, str(error)) from None
    return {"verdict": result.verdict, "reason": result.reason, "message": result.message}
