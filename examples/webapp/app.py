"""The page of `avbio serve --demo`, as an application for a server of your choice.

pip install . fastapi uvicorn
uvicorn --app-dir examples/webapp app:app
"""

import secrets

from avbio.service.app import create_app
from avbio.service.settings import Judging, Settings

# The bundled experts need no download. The pretrained ones are far more accurate.
app = create_app(Settings(secrets.token_urlsafe(), Judging(experts="bundled"), demo=True))
