import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphlens.source.models.sql import Assignment, read_sql


@pytest.mark.parametrize(
    ("text", "verb", "table"),
    [
        ("select * from public.orders where id = $1", "select", "orders"),
        ('UPDATE "orders" SET a = 1', "update", "orders"),
        ("-- tidy\nDELETE FROM `positions` WHERE qty = 0", "delete", "positions"),
        ("INSERT OR REPLACE INTO state VALUES (?, ?)", "upsert", "state"),
        ("BEGIN; INSERT INTO fills (id) VALUES (%s); COMMIT", "insert", "fills"),
        ("WITH old AS (SELECT id FROM a) UPDATE b SET x = 1", "update", "b"),
    ],
)
def test_verb_and_table(text, verb, table):
    statement = read_sql(text)
    assert (statement.verb, statement.table) == (verb, table)


@pytest.mark.parametrize(
    "text", ["", "CREATE TABLE orders (id)", "PRAGMA journal_mode", "update available", "SELECT 1"]
)
def test_other_text_is_no_statement(text):
    assert read_sql(text) is None


@pytest.mark.parametrize(
    ("first", "second", "parameters"),
    [
        ("?", "?", (0, 1)),
        ("$2", "$1", (1, 0)),
        ("%s", "%s", (0, 1)),
        (":n", "%(id)s", ("n", "id")),
        ("{}", "{}", (0, 1)),
    ],
)
def test_every_style_of_placeholder(first, second, parameters):
    statement = read_sql(f"UPDATE orders SET status = 'it''s gone', qty = qty - {first} WHERE id = {second}")
    assert statement.assignments == [
        Assignment("status", "it's gone", is_literal=True),
        Assignment("qty", parameter=parameters[0], operator="-"),
    ]
    assert statement.conditions == [Assignment("id", parameter=parameters[1])]


def test_an_upsert_that_adds_to_the_old_value():
    statement = read_sql(
        "INSERT INTO positions (symbol, qty) VALUES ($1, $2) "
        "ON CONFLICT (symbol) DO UPDATE SET qty = positions.qty + EXCLUDED.qty"
    )
    assert statement.verb == "upsert"
    assert statement.assignments[-1] == Assignment("qty", parameter=1, operator="+")


@pytest.mark.parametrize(
    "text", ["INSERT OR IGNORE INTO fills VALUES (?)", "INSERT INTO fills (id) VALUES ($1) ON CONFLICT DO NOTHING"]
)
def test_an_insert_that_ignores_a_conflict(text):
    assert read_sql(text).ignores_conflict


WORDS = "update insert into delete select from set values where on conflict do and not in ( ) , = + - . ; ? $1 {} ' a 1"


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(["update t set", "insert into t", "delete from t", "with"]),
    st.lists(st.sampled_from(WORDS.split())),
)
def test_broken_sql_gives_a_statement_with_a_table_or_none(start, words):
    statement = read_sql(" ".join([start, *words]))
    assert statement is None or statement.table


@pytest.mark.parametrize("text", ["SELECT EXISTS ({})", "SELECT COUNT(*) FROM ({}) AS seen"])
def test_a_query_around_a_subquery_reads_the_inner_table(text):
    statement = read_sql(text.format("SELECT 1 FROM fills WHERE id = $1"))
    assert (statement.table, statement.conditions) == ("fills", [Assignment("id", parameter=0)])
