-- An older node that has only been frozen must not write again. It loses its row, and cannot make another, since it
-- does not know this column.
DELETE FROM kibar.nodes;
ALTER TABLE kibar.nodes ADD store_format integer NOT NULL;

-- A commit up to this number has been given up as lost, and must not land after all.
ALTER TABLE kibar.nodes ADD given_up bigint NOT NULL DEFAULT 0;

-- A publication refuses updates to a table that has no identity.
ALTER TABLE kibar.version REPLICA IDENTITY FULL;

-- A message with `work` stays until that work is committed.
ALTER TABLE kibar.messages ADD work bigint, ADD taken_by bigint;
CREATE INDEX ON kibar.messages (work) WHERE work IS NOT NULL;

-- Fails the transaction, so that a check and the writes that rest on it can share one trip.
CREATE FUNCTION kibar.require(holds boolean, code text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    IF holds IS NOT TRUE THEN
        RAISE 'Kibar has given up a transaction (%), and deals with that by itself', code USING ERRCODE = code;
    END IF;
END $$;

-- It differs on a replica and after a restart, in a copy of the database, and after a dump has been restored.
CREATE FUNCTION kibar.server_identity() RETURNS text LANGUAGE plpgsql STABLE AS $$ BEGIN
    RETURN concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()), 'kibar.pairs'::regclass::oid,
                     (SELECT oid FROM pg_database WHERE datname = current_database()));
END $$;

-- The server that the store was last written on.
CREATE TABLE kibar.server (identity text PRIMARY KEY, since timestamptz NOT NULL);
INSERT INTO kibar.server VALUES (kibar.server_identity(), now());

ALTER TABLE kibar.entries ADD backlog boolean NOT NULL DEFAULT false, ADD full_content text, ADD genre text;
ALTER TABLE kibar.stories ADD reports integer, ADD started timestamptz;

-- A source, the one that it names in `same_as`, and so on.
CREATE FUNCTION kibar.with_successors(first text) RETURNS SETOF text LANGUAGE sql STABLE ROWS 1 AS $$
    WITH RECURSIVE chain (id) AS (
        SELECT first COLLATE "C"
        UNION SELECT sources.same_as FROM chain JOIN kibar.sources USING (id) WHERE sources.same_as IS NOT NULL
    )
    SELECT id FROM chain
$$;

-- Each ref's entries. Those of a source that has moved onto others count unless one of those has them too.
CREATE VIEW kibar.timeline AS
SELECT followed.ref, least(entries.published, entries.first_seen) AS date, entries.*
FROM (
    SELECT DISTINCT subscriptions.ref, chain.source COLLATE "C" AS source
    FROM kibar.subscriptions, kibar.with_successors(subscriptions.source) AS chain (source)
) AS followed
JOIN kibar.sources ON sources.id = followed.source
JOIN kibar.entries ON entries.source = followed.source
WHERE sources.same_as IS NULL OR NOT EXISTS (
    SELECT FROM kibar.with_successors(sources.same_as) AS successor (id)
    JOIN kibar.entries AS twin ON twin.source = successor.id COLLATE "C"
    WHERE twin.source <> entries.source AND (twin.article = entries.article OR twin.guid = entries.guid)
);
