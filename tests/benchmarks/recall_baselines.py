"""SQLite FTS5 over the same messages, ranked by its BM25 with the query's terms joined by OR."""

import re
import sqlite3

from sidecar.memory.tokenizer import CJK_RUN
from sidecar.search.analyzer import terms


class Baseline:
    def __init__(self, path, conversations):
        self._db = sqlite3.connect(path)
        self._db.executescript(f"""
            PRAGMA cache_size = -200000;
            PRAGMA mmap_size = 2000000000;
            CREATE VIRTUAL TABLE messages USING fts5(body, session UNINDEXED, tokenize = "{self.tokenizer}");
        """)
        with self._db:
            rows = ((self.body(text), each.id) for each in conversations for text in each.texts())
            self._db.executemany("INSERT INTO messages VALUES (?, ?)", rows)

    def messages(self, question, limit=10):
        match = " OR ".join(f'"{term}"' for term in dict.fromkeys(self.terms(question))) or '""'
        statement = "SELECT session, body FROM messages WHERE messages MATCH ? ORDER BY rank LIMIT ?"
        return self._db.execute(statement, (match, limit)).fetchall()

    def sessions(self, question):
        """Each ranks as its best message does."""
        return list(dict.fromkeys(session for session, _ in self.messages(question, 1000)))

    def close(self):
        self._db.close()


class Trigram(Baseline):
    name = "FTS5 trigram"
    tokenizer = "trigram"

    def body(self, text):
        return text

    def terms(self, question):
        """Words, and every three characters of Chinese: whole clauses would find next to nothing."""
        words = re.findall(r"\w{3,}", CJK_RUN.sub(" ", question))
        return words + [run[at : at + 3] for run in CJK_RUN.findall(question) for at in range(len(run) - 2)]


class OurTokens(Baseline):
    """Without single Han characters inside longer runs, which would only slow it down."""

    name = "FTS5, our tokens"
    tokenizer = "ascii tokenchars '-_./:@+#'"

    def body(self, text):
        return " ".join(self.terms(text))

    def terms(self, text):
        alone = [run for run in CJK_RUN.findall(text) if len(run) == 1]
        return alone + [term for term in terms(text) if len(term) > 1 or term.isascii()]
