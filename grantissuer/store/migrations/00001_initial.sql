-- One schema for SQLite and PostgreSQL. Times are Unix milliseconds; 0 means "never".
-- Tokens and vouchers are stored as SHA-256 hashes.

-- +goose Up
-- A key signs from `active` until its successor does. Its seed is then erased, and `public` stays for checkpoints.
CREATE TABLE signing_keys (
    id     TEXT PRIMARY KEY,
    seed   TEXT NOT NULL,
    public TEXT NOT NULL,
    active BIGINT NOT NULL
);

-- A voucher is exchanged once, for an enrolment or a sign-in.
CREATE TABLE vouchers (
    hash    TEXT PRIMARY KEY,
    purpose TEXT NOT NULL,
    person  TEXT NOT NULL,
    expires BIGINT NOT NULL
);

CREATE TABLE machines (
    id         TEXT PRIMARY KEY,
    thumbprint TEXT NOT NULL UNIQUE,
    name       TEXT NOT NULL,
    person     TEXT NOT NULL,
    workload   TEXT NOT NULL,
    enrolled   BIGINT NOT NULL,
    last_seen  BIGINT NOT NULL,
    expires    BIGINT NOT NULL,
    revoked    BIGINT NOT NULL
);

CREATE TABLE tokens (
    id      TEXT PRIMARY KEY,
    hash    TEXT NOT NULL UNIQUE,
    name    TEXT NOT NULL,
    kind    TEXT NOT NULL,
    person  TEXT NOT NULL,
    created BIGINT NOT NULL,
    expires BIGINT NOT NULL,
    revoked BIGINT NOT NULL
);

-- Those who have signed in through the identity provider. `due` is when to ask it again.
CREATE TABLE people (
    name       TEXT PRIMARY KEY,
    subject    TEXT NOT NULL,
    membership TEXT NOT NULL,
    refresh    TEXT NOT NULL,
    confirmed  BIGINT NOT NULL,
    due        BIGINT NOT NULL,
    lapsed     BIGINT NOT NULL
);

-- One row, which counts changes of membership so that replicas notice them.
CREATE TABLE people_version (
    id      BIGINT PRIMARY KEY,
    version BIGINT NOT NULL
);

-- live_key is set while a retry should find the request, so each thing asked for has one at most.
CREATE TABLE requests (
    id       TEXT PRIMARY KEY,
    live_key TEXT UNIQUE,
    machine  TEXT NOT NULL,
    state    TEXT NOT NULL,
    created  BIGINT NOT NULL,
    expires  BIGINT NOT NULL,
    body     TEXT NOT NULL
);
CREATE INDEX requests_by_state ON requests (state, expires);
CREATE INDEX requests_by_age ON requests (created);

CREATE TABLE request_details (
    id   TEXT PRIMARY KEY REFERENCES requests (id),
    body TEXT NOT NULL
);

-- Notifications that are still to be sent. One with no target has not been copied to the targets yet.
CREATE TABLE notices (
    target   TEXT NOT NULL,
    seq      BIGINT NOT NULL,
    body     TEXT NOT NULL,
    attempts BIGINT NOT NULL,
    due      BIGINT NOT NULL,
    PRIMARY KEY (target, seq)
);

-- hash is the SHA-256, in hex, of the previous hash, a newline and entry.
-- The columns between seq and entry repeat what entry says, for filters.
CREATE TABLE audit (
    seq     BIGINT PRIMARY KEY,
    written BIGINT NOT NULL,
    event   TEXT NOT NULL,
    person  TEXT NOT NULL,
    repo    TEXT NOT NULL,
    entry   TEXT NOT NULL,
    hash    TEXT NOT NULL
);

-- Signed statements of the chain's hash at seq.
CREATE TABLE checkpoints (
    seq     BIGINT PRIMARY KEY,
    written BIGINT NOT NULL,
    token   TEXT NOT NULL
);

-- Audit records counted by hour, for the chart.
CREATE TABLE activity (
    hour    BIGINT NOT NULL,
    person  TEXT NOT NULL,
    verdict TEXT NOT NULL,
    total   BIGINT NOT NULL,
    PRIMARY KEY (hour, person, verdict)
);

-- Proofs and grants that replicas have seen.
CREATE TABLE used (
    id      TEXT PRIMARY KEY,
    expires BIGINT NOT NULL
);
