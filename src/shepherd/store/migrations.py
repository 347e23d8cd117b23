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
    CREATE TABLE tasks (
        id TEXT PRIMARY KEY,
        record BLOB NOT NULL,
        prompt TEXT NOT NULL
    );
    CREATE TABLE landings (
        id TEXT PRIMARY KEY,
        session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        record BLOB NOT NULL,
        output TEXT NOT NULL
    );
    CREATE TABLE facts (
        name TEXT PRIMARY KEY,
        value BLOB NOT NULL
    );
    CREATE TABLE usage_files (
        session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        name TEXT NOT NULL,
        offset INTEGER NOT NULL,
        PRIMARY KEY (session_id, name)
    );
    CREATE TABLE usage_messages (
        id TEXT PRIMARY KEY, session_id TEXT, agent_id TEXT, model TEXT, day TEXT, long INT,
        input INT, output INT, cache_read INT, cache_write INT, cache_write_1h INT
    ) WITHOUT ROWID;
    -- Kept up by the triggers, so that a total costs the same however long the transcript is.
    CREATE TABLE usage_sums (
        session_id TEXT,  -- The sums outlast it: see `pruning.fold_usage`.
        agent_id TEXT, model TEXT, day TEXT, long INT, messages INT,
        input INT, output INT, cache_read INT, cache_write INT, cache_write_1h INT,
        PRIMARY KEY (session_id, agent_id, model, day, long)
    ) WITHOUT ROWID;
    CREATE INDEX usage_sums_by_day ON usage_sums (day);
    CREATE TRIGGER usage_added AFTER INSERT ON usage_messages BEGIN
        INSERT INTO usage_sums VALUES (
            new.session_id, new.agent_id, new.model, new.day, new.long, 1,
            new.input, new.output, new.cache_read, new.cache_write, new.cache_write_1h
        ) ON CONFLICT (session_id, agent_id, model, day, long) DO UPDATE SET
            messages = messages + 1,
            input = input + new.input,
            output = output + new.output,
            cache_read = cache_read + new.cache_read,
            cache_write = cache_write + new.cache_write,
            cache_write_1h = cache_write_1h + new.cache_write_1h;
    END;
    CREATE TRIGGER usage_grown AFTER UPDATE ON usage_messages BEGIN
        UPDATE usage_sums SET
            input = input + new.input - old.input,
            output = output + new.output - old.output,
            cache_read = cache_read + new.cache_read - old.cache_read,
            cache_write = cache_write + new.cache_write - old.cache_write,
            cache_write_1h = cache_write_1h + new.cache_write_1h - old.cache_write_1h
        WHERE (session_id, agent_id, model, day, long)
            = (old.session_id, old.agent_id, old.model, old.day, old.long);
    END;
    CREATE TABLE consents (
        repo_path TEXT NOT NULL,
        asks BLOB NOT NULL,
        PRIMARY KEY (repo_path, asks)
    );
    """,
    """
    CREATE TABLE idempotency_keys (
        key_hash TEXT PRIMARY KEY,
        received_at INTEGER NOT NULL,
        record BLOB NOT NULL
    );
    CREATE INDEX idempotency_keys_by_age ON idempotency_keys (received_at);
    """,
    """
    CREATE TABLE pull_requests (session_id TEXT PRIMARY KEY, record BLOB NOT NULL);
    INSERT INTO pull_requests SELECT substr(name, 6), value FROM facts WHERE name GLOB 'pull *';
    CREATE TABLE issues (key TEXT PRIMARY KEY, record BLOB NOT NULL);
    INSERT INTO issues SELECT substr(name, 7), value FROM facts WHERE name GLOB 'issue *';
    DELETE FROM facts WHERE name GLOB 'pull *' OR name GLOB 'issue *';
    """,
    """
    CREATE TABLE checkpoints (
        session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        id TEXT NOT NULL,
        record BLOB NOT NULL,
        UNIQUE (session_id, id)
    );
    CREATE TABLE open_turns (
        session_id TEXT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
        prompts BLOB NOT NULL
    );
    """,
    """
    CREATE TABLE test_runs (
        id TEXT PRIMARY KEY,
        key TEXT NOT NULL,  -- A hash of the files, the commands and where they ran.
        created_at INTEGER NOT NULL,
        record BLOB NOT NULL,
        command TEXT NOT NULL,
        output TEXT NOT NULL
    );
    CREATE INDEX test_runs_by_key ON test_runs (key);
    """,
    """
    CREATE TABLE rules (
        id TEXT PRIMARY KEY,
        decision TEXT NOT NULL,
        pattern TEXT NOT NULL,
        repo_path TEXT,
        session_id TEXT REFERENCES sessions ON DELETE CASCADE,
        uses INTEGER NOT NULL,
        last_used_at INTEGER,
        created_at INTEGER NOT NULL
    );
    CREATE TABLE past_answers (
        id INTEGER PRIMARY KEY,
        session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        record BLOB NOT NULL
    );
    CREATE TABLE scoped_tokens (id TEXT PRIMARY KEY, record BLOB NOT NULL);
    CREATE TABLE schedules (id TEXT PRIMARY KEY, record BLOB NOT NULL);
    """,
)
