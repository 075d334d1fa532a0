-- Times are Unix milliseconds; 0 means "never". Secrets are stored as SHA-256 hashes.

-- +goose Up
CREATE TABLE signing_keys (
    id      TEXT PRIMARY KEY,
    seed    TEXT NOT NULL,
    created BIGINT NOT NULL
);

CREATE TABLE invitations (
    hash    TEXT PRIMARY KEY,
    person  TEXT NOT NULL,
    expires BIGINT NOT NULL
);

CREATE TABLE machines (
    id         TEXT PRIMARY KEY,
    thumbprint TEXT NOT NULL UNIQUE,
    name       TEXT NOT NULL,
    person     TEXT NOT NULL,
    enrolled   BIGINT NOT NULL,
    last_seen  BIGINT NOT NULL,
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

-- live_key is set while a retry should find the request, so each thing asked for has one at most.
CREATE TABLE requests (
    id       TEXT PRIMARY KEY,
    live_key TEXT UNIQUE,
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

-- hash is the SHA-256, in hex, of the previous hash, a newline and entry.
-- person and repo repeat what entry says, for filters.
CREATE TABLE audit (
    seq    BIGINT PRIMARY KEY,
    person TEXT NOT NULL,
    repo   TEXT NOT NULL,
    entry  TEXT NOT NULL,
    hash   TEXT NOT NULL
);
