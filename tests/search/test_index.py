"""What people type, against a real index."""

from contextlib import closing, suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shepherd.domain.errors import BadInput
from shepherd.search import text
from shepherd.search.index import Batch, Entry, Index, Progress

TEXTS = [
    "run foo-bar now",
    "bar foo",
    "edit src/a.py",
    "port it to C++",
    "plain C, or C#",
    "I don't know",
    "map a:b",
    "x AND y",
    "le Café",
    "re\u0301sume\u0301",
    "Привет, мир",
    "修复登录错误",
    "ログインを直す",
    "로그인을 고치다",
    "नमस्ते दुनिया",
    "the migrations ran",
    "git push --force",
    "NOT NULL (id)",
]


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    with closing(Index(tmp_path_factory.mktemp("search") / "search.db")) as index:
        index.add(
            [Batch("s", [Entry("prompt", each, at) for at, each in enumerate(TEXTS)], Progress())]
        )
        yield index


def snippets(index, query, sessions=("s",)):
    matches = index.matching(text.parse(query).prefixes, None, sessions, 50)
    return ["".join(text.snippet_parts(match.text)) for match in matches]


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("foo-bar", ["run foo-bar now"]),
        ("foo bar", ["bar foo", "run foo-bar now"]),
        ('"bar foo"', ["bar foo"]),
        ("src/a.py", ["edit src/a.py"]),
        ("c++", ["port it to C++"]),
        ("C#", ["plain C, or C#"]),
        ("don't", ["I don't know"]),
        ("don’t", ["I don't know"]),
        ("a:b", ["map a:b"]),
        ("AND", ["x AND y"]),
        ("run AND now", ["run foo-bar now"]),
        ("map OR cafe", ["le Café", "map a:b"]),
        ("NOT NULL (", ["NOT NULL (id)"]),
        ("résumé", ["résumé"]),
        ("привет", ["Привет, мир"]),
        ("登录", ["修复登录错误"]),
        ("录登", []),
        ("ログイン", ["ログインを直す"]),
        ("로그인", ["로그인을 고치다"]),
        ("दुनिया", ["नमस्ते दुनिया"]),
        ("migr", ["the migrations ran"]),
        ("mi", []),
        ("mi*", ["the migrations ran"]),
        ('"migr"', []),
        ("--force", ["git push --force"]),
        ("prompt", []),
        ("tags:prompt", []),
    ],
)
def test_what_people_type_finds_what_they_mean(index, query, found):
    assert snippets(index, query) == found


@pytest.mark.parametrize("query", ['say "hello', "->", '""', "a " * 33, "x" * 1001])
def test_an_invalid_query_is_refused(query):
    with pytest.raises(BadInput):
        text.parse(query)


@given(st.lists(st.sampled_from([*"\"*^:(){}-+_' \0\x02é登", "AND", "OR", "NEAR"]) | st.text()))
def test_no_query_reaches_the_syntax_of_fts5(index, pieces):
    with suppress(BadInput):
        assert set(snippets(index, "".join(pieces))) <= {*TEXTS, "résumé"}


def test_a_snippet_is_one_line_around_the_match(tmp_path):
    with closing(Index(tmp_path / "search.db")) as index:
        long = "hay\n" * 500 + "\x02 needle " + "hay " * 500
        index.add([Batch("s", [Entry("answer", long, 1)], Progress())])
        (match,) = index.matching(text.parse("needle").whole_words, None, ["s"], 5)
    before, found, after = text.snippet_parts(match.text)
    assert (before[0], before[-4:], found, after[-1]) == ("…", "hay ", "needle", "…")


@pytest.mark.parametrize("others", [0, 200])
def test_the_sessions_are_chosen_before_the_limit(tmp_path, others):
    with closing(Index(tmp_path / "search.db")) as index:
        index.add([Batch("old", [Entry("command", "make old", 1, 1)], Progress())])
        index.add(
            [Batch("new", [Entry("command", f"make {n}", 2, n) for n in range(60)], Progress())]
        )
        assert snippets(index, "make", ["old", *map(str, range(others))]) == ["make old"]
