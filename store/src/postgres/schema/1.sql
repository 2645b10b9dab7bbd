-- Kibar's own tables. They may change in any release.

-- The store itself: the same keys and values as in sled. A source's row has the shard of its host.
CREATE TABLE kibar.pairs (
    key bytea PRIMARY KEY,
    long_key bytea,
    value bytea NOT NULL,
    shard smallint
) WITH (fillfactor = 80, toast_tuple_target = 8160);
-- Large values are compressed already.
ALTER TABLE kibar.pairs ALTER value SET STORAGE EXTERNAL;
CREATE INDEX ON kibar.pairs (shard, key) WHERE shard IS NOT NULL;

CREATE TABLE kibar.nodes (
    id bigint PRIMARY KEY,
    profile text NOT NULL,
    lease_seconds double precision NOT NULL,
    renewed_at timestamptz NOT NULL,
    clock_ahead double precision NOT NULL,
    last_commit bigint NOT NULL DEFAULT 0
);

CREATE TABLE kibar.leases (
    id smallint PRIMARY KEY,
    holder bigint REFERENCES kibar.nodes ON DELETE SET NULL,
    was_handed_back boolean NOT NULL DEFAULT true,
    recovered_at bigint NOT NULL DEFAULT 0
);
INSERT INTO kibar.leases (id) SELECT generate_series(0, 259);

-- A node is addressed by its id, and the holder of a lease by minus one minus the lease's id.
CREATE TABLE kibar.messages (
    addressee bigint NOT NULL,
    id bigint GENERATED ALWAYS AS IDENTITY,
    sent_at timestamptz NOT NULL DEFAULT now(),
    body bytea NOT NULL,
    PRIMARY KEY (addressee, id)
);

-- The records, for a reader service. Their columns are the fields of the exports, and are only ever added to.

CREATE TABLE kibar.sources (
    id text COLLATE "C" PRIMARY KEY,
    seq bigint NOT NULL,
    url text NOT NULL,
    kind text NOT NULL,
    title text,
    site_url text,
    icon text COLLATE "C",
    tags text[] NOT NULL,
    state text NOT NULL,
    error text,
    same_as text COLLATE "C",
    private boolean NOT NULL,
    label text,
    description text,
    language text,
    image text,
    warnings text[] NOT NULL,
    error_code text
);

CREATE TABLE kibar.subscriptions (
    id text COLLATE "C" PRIMARY KEY,
    seq bigint NOT NULL,
    source text COLLATE "C" NOT NULL,
    ref text NOT NULL,
    title text,
    tags text[] NOT NULL
);
CREATE INDEX ON kibar.subscriptions USING hash (ref);

CREATE TABLE kibar.entries (
    id text COLLATE "C" PRIMARY KEY,
    seq bigint NOT NULL,
    source text COLLATE "C" NOT NULL,
    guid text,
    url text,
    title text,
    summary text,
    content text,
    author text,
    image text,
    categories text[] NOT NULL,
    enclosures jsonb NOT NULL,
    language text,
    published timestamptz,
    updated timestamptz,
    first_seen timestamptz NOT NULL,
    authors jsonb NOT NULL,
    comments_url text,
    external_url text,
    podcast jsonb,
    edited timestamptz,
    article text NOT NULL
);
CREATE INDEX ON kibar.entries (source, first_seen);

CREATE TABLE kibar.stories (
    id text COLLATE "C" PRIMARY KEY,
    seq bigint NOT NULL,
    entries text[] COLLATE "C" NOT NULL,
    sources jsonb NOT NULL,
    brief jsonb,
    updated timestamptz NOT NULL,
    title text,
    image text,
    sites integer NOT NULL
);

CREATE TABLE kibar.icons (
    id text COLLATE "C" PRIMARY KEY,
    seq bigint NOT NULL,
    url text NOT NULL,
    media_type text NOT NULL,
    data text NOT NULL
);

-- lz4 takes a fraction of the default's time, but not every server is built with it.
DO $$ BEGIN
    ALTER TABLE kibar.entries ALTER content SET COMPRESSION lz4, ALTER summary SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN NULL;
END $$;
