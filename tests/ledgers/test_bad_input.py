import random
from datetime import datetime, timedelta

import pytest

import graphlens
from graphlens.errors import GraphlensError
from graphlens.ledgers.containers import delimited
from tests.pair_cases import PAIRS, read_pair

ROWS = [
    (datetime(2025, 3, 11, 9, 30), "f1", "ETH-USD", "buy", 1.5, 2701.5, 1.5),
    (datetime(2025, 3, 12, 14, 5), "f2", "DOGE-USD", "buy", 12000.25, 0.17, 12000.25),
    (datetime(2025, 3, 14, 16, 0), "f3", "ETH-USD", "sell", 2, 2750.25, -0.5),
]
HEAD = ("time", "fill_id", "symbol", "side", "qty", "price", "position")
CLEAN = "time,fill_id,symbol,side,qty,price\n2025-03-11 09:30:00,f1,A,buy,1,10\n"


def written(separator=",", time=str, number=str, text=str, order=list, top="", end="\n"):
    rows = [[time(t), i, text(m), text(s), *map(number, numbers)] for t, i, m, s, *numbers in order(ROWS)]
    return (top + "".join(separator.join(row) + end for row in [list(map(text, HEAD)), *rows])).encode()


def epoch(unit):
    return lambda time: str(int((time - datetime(1970, 1, 1)).total_seconds()) * unit)


SAVED = {
    "tabs": written("\t"),
    "bars and CRLF": written("|", end="\r\n"),
    "decimal commas": written(";", number=lambda n: f"{n:,}".translate(str.maketrans(",.", ".,"))),
    "thousands": written(number=lambda n: f'"{n:,}"'),
    "a BOM and titles": written(top="\ufeffTrade report\nAccount,U1\n\n"),
    "empty rows": written(end="\n\n,,,,,,\n"),
    "capitals and spaces": written(text=lambda word: f" {word.upper()} "),
    "day first": written(time=lambda t: f"{t:%d/%m/%Y %H:%M}"),
    "month first": written(time=lambda t: f"{t:%m/%d/%Y %I:%M:%S %p}"),
    "month names": written(time=lambda t: f'"{t:%b %d, %Y %H:%M}"'),
    "a zone": written(time=lambda t: f"{t + timedelta(hours=2):%Y-%m-%dT%H:%M:%S.000}+02:00"),
    "seconds": written(time=epoch(1)),
    "nanoseconds": written(time=epoch(10**9)),
    "newest first": written(order=reversed),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_saved_another_way_gives_the_same_fills(name, read):
    ledgers = read(SAVED[name])
    fills = [(t, m, float(q), p) for t, m, q, p in ledgers.fills().select("time", "market", "quantity", "price").rows()]
    assert fills == [(t, m, q if s == "buy" else -q, p) for t, _, m, s, q, p, _ in ROWS]
    assert ledgers.unread == []
    assert graphlens.analyze(".").findings == []


@pytest.mark.parametrize(
    "spell",
    [str, epoch(1000), "{:%Y-%m-%dT%H:%M:%S.%f}-05:00".format, "{:%d.%m.%Y %H:%M:%S}".format, "{0:%s}.25".format],
)
def test_a_large_file_is_read_as_its_small_parts_are(spell, read, monkeypatch):
    start = datetime(2025, 1, 13)
    rows = [f'{spell(start + timedelta(minutes=7 * n))};f{n};A;buy;{n},5;"1,25"\n' for n in range(4000)]
    rows[2500] = "torn;row\n"
    head = "time;fill_id;symbol;side;qty;price\n"
    small = read(head + "".join(rows[:50])).fills()
    monkeypatch.setattr(delimited, "CHUNK", 70_000)
    large = read(head + "".join(rows))
    assert large.fills().head(50).equals(small)
    assert large.fills()["line"].to_list() == [line for line in range(2, 4002) if line != 2502]
    assert {each.line for each in large.unread} == {2502}


def test_day_and_month_that_cannot_be_told_apart_are_named_and_not_guessed(read):
    text = "date,symbol,side,qty,price\n01/02/2025,A,buy,1,10\n03/04/2025,A,buy,2,10\n"
    ledgers = read(text)
    assert ledgers.fills()["time"].to_list() == [None, None]
    assert "01/02/2025" in ledgers.unread[0].reason
    assert "ledgers.dates" in ledgers.unread[0].reason
    told = read({"a.csv": text, "graphlens.toml": '[ledgers]\ndates = "day-first"'})
    assert told.fills()["time"].to_list() == [datetime(2025, 2, 1), datetime(2025, 4, 3)]


def test_two_columns_that_could_be_the_quantity_need_a_setting(read, net):
    text = "time,symbol,side,size,units,price\n2025-01-01,A,buy,3,8,10\n"
    with pytest.raises(GraphlensError, match=r"'size' or 'units'.*ledgers\.columns\.quantity"):
        read(text)
    assert net({"a.csv": text, "graphlens.toml": '[ledgers.columns]\nquantity = "Units"'}) == (1, {"A": "8"})
    assert net(text.replace("3,8", "80,8")) == (1, {"A": "8"})  # the price shows which is the cost


def test_a_comma_that_could_be_either_mark_needs_a_setting(read, net):
    text = "time;symbol;side;qty;price\n2025-01-01;A;buy;1,250;10\n"
    with pytest.raises(GraphlensError, match=r"'1,250'.*ledgers\.decimal"):
        read(text)
    assert net({"a.csv": text, "graphlens.toml": '[ledgers]\ndecimal = ","'}) == (1, {"A": "1.25"})


def test_settings_for_one_file_name_its_columns_and_words(net, read):
    text = "c1,c2,c3,c4\n2025-01-01,A,K,3\n2025-01-02,A,V,1\n"
    settings = """
        [ledgers.files."odd*.csv"]
        columns = { time = "c1", market = "c2", side = "c3", quantity = "c4" }
        words = { K = "buy", V = "sell" }
    """
    assert net({"odd.csv": text, "graphlens.toml": settings}) == (2, {"A": "2"})
    with pytest.raises(GraphlensError, match="no column 'c9'"):
        read({"odd.csv": text, "graphlens.toml": settings.replace("c4", "c9")})
    with pytest.raises(GraphlensError, match=r"graphlens\.toml:3: unknown role 'quantitty'; did you mean 'quantity'"):
        read({"odd.csv": text, "graphlens.toml": settings.replace("quantity", "quantitty")})


@pytest.mark.parametrize(
    ("name", "text", "line", "cause"),
    [
        ("a.csv", CLEAN + "2025-03-11 09:31:00,f2,A,bu", 3, "cut short"),
        ("a.csv", CLEAN + "2025-03-11 09:31:00,f2,A,buy,lots,10\n", 3, "'lots' in 'qty' is not a number"),
        ("a.csv", CLEAN + "2025-03-11 09:31:00,f2,A,,1,10\n", 3, "no side"),
        ("a.csv", CLEAN + "2025-03-11 09:31:00,f2,A,buy,1,10,x,y\n", 3, "8 cells"),
        ("a.csv", CLEAN + "2025-03-11 09:31:00,f2,A,buy,1e30,10\n", 3, "'1e30'"),
        ("a.jsonl", '{"ts":1750000000,"symbol":"A","side":"buy","qty":1}\n{"ts":17500', 2, "cut short"),
    ],
)
def test_a_bad_row_is_reported_with_its_line_and_the_rest_is_read(name, text, line, cause, read):
    ledgers = read(text, name)
    assert ledgers.fills().height == 1
    assert any(each.line == line and cause in each.reason for each in ledgers.unread)


def test_an_unknown_word_is_reported_and_proves_nothing(analyze):
    analysis = analyze(
        {
            "a.csv": """\
            time,event,order_id,symbol,side,qty,price
            2025-01-01 10:00,placed,1,A,buy,1,10
            2025-01-01 10:01,yanked,1,A,buy,,
            2025-01-01 10:02,placed,2,A,buy,1,10
            2025-01-01 10:03,fill,2,A,buy,1,10
            """
        }
    )
    assert analysis.findings == []
    assert [(each.line, each.reason[:27]) for each in analysis.coverage.unread] == [(3, "'yanked' is not understood;")]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xml", "<FlexQueryResponse/>", "export the trades as CSV"),
        ("a.zip", b"PK\x03\x04rest", "unpack it"),
        ("a.log", "8=FIX.4.4|35=8|55=IBM|\n", "raw FIX"),
        ("a.csv", "", "empty"),
        ("a.csv", "time,symbol,side,qty\n", "no rows"),
        ("a.csv", "name,age\nJo,3\n", "no ledger was recognised"),
        ("a.json", '[\n{"side": }]', "a.json:2: not valid JSON"),
        ("a.json", "[" * 100_000, "not valid JSON"),
        ("a.csv", ",".join(f"c{n}" for n in range(3000)) + "\n", "the limit is 2,000"),
        ("a.db", b"SQLite format 3\0" + b"x" * 2000, "SQLite cannot read it"),
        ("a.parquet", b"PAR1 and no more", "not valid Parquet"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(name, content, cause, project, cli):
    project({name: content})
    assert cause in cli("ledger", name).refusal


def test_one_bad_ledger_in_a_folder_does_not_stop_the_rest(analyze):
    huge = CLEAN + "".join(f"2025-03-12 09:30:00,g{n},A,buy,{9 * 10**19},10\n" for n in range(3))
    analysis = analyze({"trades.csv": b"\x1f\x8b", "huge.csv": huge, "fills.csv": CLEAN + CLEAN.splitlines()[1]})
    assert [each.rule for each in analysis.findings] == ["duplicate-fill"]
    assert "trades.csv" in {each.file for each in analysis.coverage.unread}


def damaged(text, chance):
    """Cells, rows and bytes swapped, cut and replaced at random."""
    junk = [
        "",
        "null",
        "-1",
        "1e308",
        "0",
        '"',
        "NaN",
        "{}",
        "[]",
        "buy",
        "cancelled",
        "9" * 30,
        "\0",
        "é",
        "1/2/3",
        "^.*$",
    ]
    lines = text.splitlines()
    for _ in range(chance.randint(1, 6)):
        at = chance.randrange(len(lines))
        cells = lines[at].split(",")
        cell = chance.randrange(len(cells))
        key, colon, _ = cells[cell].partition('":')
        match chance.randrange(5):
            case 0:
                lines.insert(chance.randrange(len(lines)), lines[at])
            case 1:
                lines[at] = lines[at][: chance.randrange(len(lines[at]) + 1)]
            case 2:
                lines = [",".join(each.split(",")[:cell] + each.split(",")[cell + 1 :]) for each in lines]
            case 3:
                lines = lines[: at + 1]
            case _:
                cells[cell] = (key + colon if colon else "") + chance.choice(junk)
                lines[at] = ",".join(cells)
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("seed", range(20))
def test_a_damaged_ledger_is_read_or_refused_and_never_crashes(seed, project, cli, monkeypatch):
    monkeypatch.setenv("GRAPHLENS_DEBUG", "1")  # or a crash would pass for a refusal
    chance = random.Random(seed)
    files = read_pair(chance.choice(sorted((PAIRS / "ledger").glob("*.txt")))).faulty
    project(
        {
            name: text.encode() if name.endswith(".toml") else damaged(text, chance).encode()
            for name, text in files.items()
        }
    )
    for command in ("chains", "ledger"):
        result = cli(command, ".", "-f", "json")
        assert result.json["schema"] if result.status == 0 else result.refusal
