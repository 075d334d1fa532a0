-- +goose Up
-- An automation token's rights, as a JSON list. Those of format 1 keep every right that widens nobody's access.
ALTER TABLE tokens ADD COLUMN rights TEXT NOT NULL DEFAULT 'null';
UPDATE tokens SET rights = '["audit","list","revoke","keys"]' WHERE kind = 'automation';

-- 1 where a person has said that agents cannot read the machine's key, which then needs no lifetime.
ALTER TABLE vouchers ADD COLUMN no_expiry BIGINT NOT NULL DEFAULT 0;
ALTER TABLE machines ADD COLUMN no_expiry BIGINT NOT NULL DEFAULT 0;

-- Names that were freed. The audit records of a name up to seq are about an earlier holder.
CREATE TABLE forgotten (
    name    TEXT PRIMARY KEY,
    seq     BIGINT NOT NULL,
    written BIGINT NOT NULL
);

-- Format 1 left a forgotten person's requests, machines and counts under the name. They move aside, as in ForgetName.
INSERT INTO forgotten (name, seq, written)
SELECT person, MAX(seq), MAX(written) FROM audit
WHERE event = 'person' AND entry LIKE '%"note":"forgotten;%' GROUP BY person;

UPDATE requests SET live_key = NULL, body = replace(body,
    '"user":"' || (SELECT person FROM machines WHERE machines.id = requests.machine) || '"',
    '"user":"' || (SELECT person FROM machines WHERE machines.id = requests.machine) || ' (forgotten)"')
WHERE machine IN (
    SELECT machines.id FROM machines JOIN forgotten ON forgotten.name = machines.person
    WHERE machines.enrolled <= forgotten.written);

UPDATE machines SET person = person || ' (forgotten)'
WHERE enrolled <= (SELECT written FROM forgotten WHERE forgotten.name = machines.person);

UPDATE activity SET person = person || ' (forgotten)'
WHERE hour <= (SELECT written FROM forgotten WHERE forgotten.name = activity.person);

-- When the store was filled from a backup. What was used before then may be missing from `used`.
CREATE TABLE restores (
    written BIGINT PRIMARY KEY
);

-- Decisions whose outcome is not recorded yet. seq is the decision's audit record, seen the last sign of
-- life from whoever carries it out, and due when to ask the upstream instead.
CREATE TABLE awaited (
    id   TEXT PRIMARY KEY,
    seq  BIGINT NOT NULL,
    seen BIGINT NOT NULL,
    due  BIGINT NOT NULL
);
