"""The gallery's tables. Each step turns one format into the next, and a new file takes them all."""

_FORMAT_1 = """
CREATE TABLE revision (token BLOB NOT NULL);
INSERT INTO revision VALUES (randomblob(16));
CREATE TABLE experts (trait TEXT PRIMARY KEY, digest BLOB NOT NULL, model BLOB NOT NULL);
CREATE TABLE people (
    name BLOB PRIMARY KEY, recordings INTEGER NOT NULL
);
CREATE TABLE templates (
    name BLOB NOT NULL REFERENCES people ON DELETE CASCADE, trait TEXT NOT NULL,
    numbers BLOB NOT NULL, PRIMARY KEY (name, trait)
);
CREATE TABLE twins (name BLOB NOT NULL, twin BLOB NOT NULL, PRIMARY KEY (name, twin));
CREATE TABLE challenges (
    name BLOB PRIMARY KEY REFERENCES people ON DELETE CASCADE, phrase TEXT, expires REAL NOT NULL
);
CREATE TABLE fingerprints (
    id INTEGER PRIMARY KEY, name BLOB NOT NULL REFERENCES people ON DELETE CASCADE,
    enrolled INTEGER NOT NULL, hashes BLOB NOT NULL
);
CREATE INDEX fingerprints_by_name ON fingerprints (name)
"""

_FORMAT_2 = """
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

STEPS = [step.split(";") for step in (_FORMAT_1, _FORMAT_2)]
FORMAT_VERSION = len(STEPS)
