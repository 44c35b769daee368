# Untested: no Docker engine was at hand.
FROM python:3.12-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev
COPY . /source
RUN python -m venv /opt/avbio && /opt/avbio/bin/pip install --no-cache-dir "/source[serve,postgres]"
RUN /opt/avbio/bin/avbio models download /opt/avbio/models && chmod -R a+rX /opt/avbio/models

FROM python:3.12-slim
# procps has pgrep, by which a stuck worker's processes are found.
RUN apt-get update && apt-get install -y --no-install-recommends procps \
    && rm -r /var/lib/apt/lists/* && useradd --system --create-home --home-dir /data avbio
COPY --from=build /opt/avbio /opt/avbio
ENV PATH=/opt/avbio/bin:$PATH AVBIO_MODELS=/opt/avbio/models
USER avbio
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health')"]
ENTRYPOINT ["avbio", "serve", "--host", "0.0.0.0"]
