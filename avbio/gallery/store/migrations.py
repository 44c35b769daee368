"""Bring an SQLite file of an earlier format to the present one."""

from sqlalchemy import Connection

from avbio.gallery.store.tables import METADATA

_TO_FORMAT_2 = """
ALTER TABLE people ADD COLUMN place INTEGER NOT NULL DEFAULT 0;
UPDATE people SET place = rowid;
CREATE UNIQUE INDEX people_by_place ON people (place);

ALTER TABLE experts RENAME TO old_experts;
CREATE TABLE experts (number INTEGER PRIMARY KEY, digest BLOB NOT NULL, model BLOB NOT NULL);
INSERT INTO experts SELECT rowid, digest, model FROM old_experts;
ALTER TABLE templates RENAME TO old_templates;
CREATE TABLE templates (
    name BLOB NOT NULL REFERENCES people ON DELETE CASCADE, expert INTEGER NOT NULL,
    numbers BLOB NOT NULL, PRIMARY KEY (name, expert)
);
INSERT INTO templates
    SELECT name, old_experts.rowid, numbers FROM old_templates JOIN old_experts USING (trait);
DROP TABLE old_templates;
DROP TABLE old_experts;

CREATE TABLE guards (
    name BLOB PRIMARY KEY REFERENCES people ON DELETE CASCADE, needs_phrase INTEGER NOT NULL,
    strikes INTEGER NOT NULL, struck REAL NOT NULL, phrases_drawn INTEGER NOT NULL
);
INSERT INTO guards SELECT name, 1, 0, 0, 0 FROM challenges;
ALTER TABLE challenges RENAME TO old_challenges;
CREATE TABLE challenges (
    number INTEGER PRIMARY KEY, name BLOB NOT NULL, id TEXT NOT NULL, phrase TEXT, language TEXT,
    issued REAL NOT NULL, expires REAL NOT NULL, host TEXT NOT NULL, host_seconds REAL NOT NULL
);
INSERT INTO challenges SELECT
    NULL, name, hex(randomblob(16)), phrase, NULL, strftime('%s', 'now'), expires, '', 0
    FROM old_challenges;
DROP TABLE old_challenges;
CREATE INDEX challenges_by_name ON challenges (name);
CREATE INDEX challenges_by_expiry ON challenges (expires);

CREATE TABLE audit (number INTEGER PRIMARY KEY, time REAL NOT NULL, name BLOB, entry TEXT NOT NULL);
CREATE INDEX audit_by_name ON audit (name);
CREATE INDEX audit_by_time ON audit (time);
CREATE TABLE settings (name TEXT PRIMARY KEY, value REAL NOT NULL)
"""

_TO_FORMAT_3 = """
DROP TABLE revision;
CREATE INDEX twins_by_twin ON twins (twin);
ALTER TABLE guards RENAME TO old_guards;
CREATE TABLE guards (
    name BLOB PRIMARY KEY, needs_phrase INTEGER NOT NULL, strikes INTEGER NOT NULL,
    struck REAL NOT NULL, phrases_drawn INTEGER NOT NULL, touched REAL
);
INSERT INTO guards SELECT *, NULL FROM old_guards;
DROP TABLE old_guards;
CREATE INDEX guards_by_touch ON guards (touched)
"""


def migrate(connection: Connection, version: int) -> None:
    """From that format, or from 0 for an empty file."""
    for step in (_TO_FORMAT_2, _TO_FORMAT_3)[version - 1 :] if version else ():
        for statement in step.split(";"):
            connection.exec_driver_sql(statement)
    METADATA.create_all(connection)  # those that are new
