# Untested: no Docker engine was at hand.
# AVBIO_KEY=... POSTGRES_PASSWORD=... AVBIO_ORIGIN=https://app.example docker compose up
services:
  avbio:
    build: .
    command: ["--origin", "${AVBIO_ORIGIN:-http://localhost:8000}"]
    environment:
      AVBIO_GALLERY: postgresql://avbio@database/avbio
      AVBIO_KEY: ${AVBIO_KEY:?set a key of 16 characters or more}
      PGPASSWORD: ${POSTGRES_PASSWORD:?set a password}
    ports: ["127.0.0.1:8000:8000"]
    init: true
    stop_grace_period: 2m
    restart: unless-stopped
    depends_on:
      database: { condition: service_healthy }
  database:
    image: postgres:15
    environment:
      POSTGRES_USER: avbio
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set a password}
    volumes: ["gallery:/var/lib/postgresql/data"]
    restart: unless-stopped
    healthcheck:
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=avbio"]
      interval: 3s
volumes:
  gallery:
