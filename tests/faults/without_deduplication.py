"""Runs `shepherd` with a server that stores a record again whenever it is sent again."""

from shepherd.cli.main import main
from shepherd.sessions.status.ingest import Ingest

store = Ingest.records


def store_again(self, session, records, **options):
    for record in records:
        session.spooled = min(session.spooled, record.seq - 1)
        store(self, session, [record], **options)


if __name__ == "__main__":
    Ingest.records = store_again
    main()
