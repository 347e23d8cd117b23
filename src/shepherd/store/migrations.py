"""The schema. `PRAGMA user_version` counts the migrations applied; a released one never changes."""

MIGRATIONS = (
    """
    CREATE TABLE sessions (
        id TEXT PRIMARY KEY,
        prompt TEXT NOT NULL
    );
    -- Apart from the prompt, which may be large, because it is rewritten for every event.
    CREATE TABLE session_records (
        id TEXT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
        record BLOB NOT NULL
    );
    CREATE TABLE events (
        session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        seq INTEGER NOT NULL,
        listed BLOB NOT NULL,
        whole_payload BLOB,  -- Only where the listed one is cut.
        UNIQUE (session_id, seq)
    );
    CREATE TABLE requests (
        id TEXT PRIMARY KEY,
        session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        input BLOB  -- NULL once the request has closed.
    );
    CREATE TABLE messages (
        id TEXT PRIMARY KEY,
        session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        state TEXT NOT NULL,
        record BLOB NOT NULL
    );
    CREATE INDEX messages_by_session ON messages (session_id, state);
    CREATE TABLE frames (
        seq INTEGER PRIMARY KEY,
        frame BLOB NOT NULL
    );
    CREATE TABLE repo_configs (
        repo_path TEXT PRIMARY KEY,
        config BLOB NOT NULL
    );
    CREATE TABLE devices (
        id TEXT PRIMARY KEY,
        record BLOB NOT NULL
    );
    CREATE TABLE push_subscriptions (
        endpoint TEXT PRIMARY KEY,
        device_id TEXT REFERENCES devices ON DELETE CASCADE,
        record BLOB NOT NULL
    );
    CREATE TABLE consents (
        repo_path TEXT NOT NULL,
        asks BLOB NOT NULL,
        PRIMARY KEY (repo_path, asks)
    );
    """,
)
