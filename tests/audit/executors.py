"""Small executors with holes, which each test fills with a safeguard or with its lack."""

import json
from textwrap import dedent, indent


def fill(template, **holes):
    """Each `<name>` becomes that hole's text, or else what follows the bar in `<name|text>`."""
    lines = []
    for line in dedent(template).split("\n"):
        body = line.lstrip()
        if body.startswith("<") and body.endswith(">"):
            name, _, usual = body[1:-1].partition("|")
            line = indent(dedent(holes.pop(name, usual)).strip("\n"), line[: -len(body)])
        lines.append(line)
    assert not holes
    return "\n".join(lines)


def ts_trader(**holes):
    template = """
        import ccxt from "ccxt";
        import { randomUUID } from "node:crypto";
        import { appendFileSync } from "node:fs";
        import WebSocket from "ws";
        const venue = new ccxt.binance();
        const positions = new Map();
        const orders = new Map();
        <top>
        async function tick(market) {
          const ticker = await venue.fetchTicker(market);
          <decide|if (ticker.last > 100) return;>
          <trade|await venue.createOrder(market, "market", "buy", 1);>
        }
        async function main() {
          <start>
          while (true) {
            <loop|await tick("BTC/USD");>
            await new Promise((done) => setTimeout(done, 1000));
          }
        }
        main();
    """
    return {"bot.ts": fill(template, **holes)}


def py_trader(**holes):
    template = """
        import json, signal, sys, time, uuid
        import ccxt, requests
        venue = ccxt.binance()
        positions = {}
        orders = {}
        <top>
        def tick(market):
            ticker = venue.fetch_ticker(market)
            <decide|if ticker["last"] > 100: return>
            <trade|venue.create_order(market, "market", "buy", 1)>
        def main():
            <start>
            while True:
                <loop|tick("BTC/USD")>
                time.sleep(1)
        if __name__ == "__main__":
            main()
    """
    return {"bot.py": fill(template, **holes)}


def ts_raw(**holes):
    """A trader that makes its own requests."""
    template = """
        import { appendFileSync } from "node:fs";
        import { setTimeout as sleep } from "node:timers/promises";
        <top>
        export async function send(path, order) {
          for (let attempt = 0; attempt < 5; attempt++) {
            <before>
            const body = JSON.stringify(order);
            const response = await fetch("https://venue.example" + path, { method: "POST", body });
            <throttled>
            const reply = await response.json();
            <after>
            return reply;
          }
        }
        setInterval(async () => { await send("/orders", { symbol: "BTC", side: "buy", size: 1 }); }, 1000);
    """
    return {"bot.ts": fill(template, **holes)}


def ts_collector(**holes):
    template = """
        import fs from "node:fs";
        import WebSocket from "ws";
        <top>
        export function collect() {
          const socket = new WebSocket("wss://venue.example/quotes");
          socket.on("message", (data) => {
            const quote = JSON.parse(data);
            <gate>
            <row|const row = { bid: quote.bid, ask: quote.ask };>
            fs.appendFileSync("data/quotes.jsonl", JSON.stringify(row) + "\\n");
          });
          <closed>
        }
        <start>
        collect();
    """
    return {"feed.ts": fill(template, **holes)}


def py_collector(**holes):
    template = """
        import fcntl, json, os, sys, time
        import ccxt
        <top>
        def main():
            <start>
            venue = ccxt.binance()
            while True:
                ticker = venue.fetch_ticker("BTC/USD")
                <row|row = {"bid": ticker["bid"], "ask": ticker["ask"]}>
                with open("data/quotes.jsonl", "a") as out:
                    out.write(json.dumps(row) + "\\n")
                time.sleep(1)
        main()
    """
    return {"feed.py": fill(template, **holes)}


def ts_scorer(**holes):
    template = """
        import fs from "node:fs";
        <top>
        function score(quotes) {
          const trades = [];
          let cash = 1000;
          <start>
          for (let i = 0; i < quotes.length; i++) {
            const quote = quotes[i];
            <decide|if (quote.ask > 100) continue;>
            <pay>
            <trade|trades.push({ price: quote.ask, size: 1 });>
          }
          <report|return { trades, cash };>
        }
        fs.writeFileSync("score.json", JSON.stringify(score(JSON.parse(fs.readFileSync("quotes.json")))));
    """
    return {"scorer.ts": fill(template, **holes)}


def py_scorer(**holes):
    template = """
        import json, random, time
        <top>
        def score(quotes):
            trades, cash = [], 1000
            <start>
            for i, quote in enumerate(quotes):
                <decide|if quote["ask"] > 100: continue>
                <pay>
                <trade|trades.append({"price": quote["ask"], "size": 1})>
            <report|return {"trades": trades, "cash": cash}>
        json.dump(score(json.load(open("quotes.json"))), open("score.json", "w"))
    """
    return {"backtest.py": fill(template, **holes)}


#: Source with nothing in it to audit, for the tests of what lies beside the code.
INERT = {"notes.py": "answer = 42\n"}
RUN = "research/evidence/dip/2026-04-16/"
SHEET = {
    "losses": 31,
    "evidenceGrade": "deployment",
    "calmar": 1.2,
    "sortino": 2.6,
    "winRate": {"point": 0.55, "ci": [0.45, 0.64]},
    "sharpe": {"point": 1.9, "ci": [0.2, 3.4]},
    "expectedReturn": {"point": 0.002, "ci": [0.001, 0.003]},
    "fees": {"total": 12.5, "taker": 12.5},
    "depthConsumed": {"p90": 0.05},
    "regimes": {"calm": {"profit": 3}, "wild": {"profit": 4}},
    "stress": {"survives": True, "capitalLeft": 900},
}


def sheet(**changes):
    """A tear sheet that passes, with other figures. None leaves one out."""
    figures = {name: value for name, value in (SHEET | changes).items() if value is not None}
    return INERT | {RUN + "tearsheet.json": json.dumps(figures, indent=2)}


def score(**figures):
    return INERT | {RUN + "score.json": json.dumps(figures, indent=2)}


def ledger(*profits):
    rows = (
        f"2026-03-{day:02}T10:00,2026-03-{day:02}T11:00,BTC-USD,long,1,100,{101 + profit},1,{profit}"
        for day, profit in enumerate(profits, 1)
    )
    head = "opened_at,closed_at,market,side,quantity,entry_price,exit_price,fee,net_pnl"
    return {RUN + "trades.csv": "\n".join([head, *rows]) + "\n"}


def experiment(status="testing", reviewed="2026-04-16", body="", name="dip"):
    return INERT | {f"experiments/{name}.md": f"---\nstatus: {status}\nreviewed: {reviewed}\n---\n# Dip\n{body}\n"}


def stamp(text):
    return INERT | {"research/evidence/prosecution-dip.md": text}
