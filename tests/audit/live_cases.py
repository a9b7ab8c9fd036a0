"""For each check of a trader: projects, and the status that each earns. A decoy may earn any but PASS."""

from tests.audit.executors import INERT, py_trader, sheet, ts_collector, ts_raw, ts_trader

SUBMIT = 'await venue.createOrder(market, "market", "buy", 1);'
TESTED = """
    const reply = await venue.createOrder(market, "market", "buy", 1);
    if (reply.status !== "closed") throw new Error("not filled");
"""
CLOCK = "async function checkClock() { if (Math.abs((await venue.fetchTime()) - Date.now()) > 500) process.exit(1); }"
WINDOW = "prices.push(ticker.last); if (prices.length > 50) prices.shift();\n"
HISTORY = 'for (const bar of await venue.fetchOHLCV("A")) prices.push(bar[4]);'
BELOW_MEAN = "if (ticker.last > prices.reduce((a, b) => a + b, 0) / prices.length) return;"
ALERT = """
    const entries = [];
    function noteEntry() {
      entries.push(Date.now());
      if (entries.filter((at) => Date.now() - at < 60000).length > 5) console.warn("many entries");
    }
"""
STOP = "function stop() { if (positions.size > 0) return; process.exit(0); }"
BOOK = "positions.set(market, (await venue.fetchPositions())[0]);"
THROTTLED = "if (response.status === 429) { await sleep(WAIT); continue; }"
AUDIT = 'function audit(entry) { appendFileSync("audit.jsonl", JSON.stringify(entry) + "\\n"); }'
CANCEL = "await venue.cancelOrder(orders.get(market).id, market);"
REST = 'orders.set(market, await venue.createOrder(market, "limit", "buy", 1, 99));'
IOC = 'const reply = await venue.createOrder(market, "limit", "buy", 1, 99, { timeInForce: "IOC" });'
FATAL = "class TradingHaltError extends Error {}"
HALTING = f'if (ticker.last < 1) throw new TradingHaltError("bad price");\n{SUBMIT}'
CLUSTERS = 'const clusterOf = { A: "x", B: "x" }; const limits = { maxCluster: 5 };'
EACH_MARKET = 'for (const market of ["A", "B"]) await tick(market);'
HOLD = 'const done = await venue.createOrder(market, "market", "buy", 1); positions.set(market, { size: done.filled });'
FILLS = """
    const seen = new Set();
    function watch() {
      const socket = new WebSocket("wss://venue.example/fills");
      socket.on("message", (data) => {
        const fill = JSON.parse(data);
        CHECK
        positions.set(fill.market, positions.get(fill.market) + fill.size);
      });
      socket.on("close", () => setTimeout(watch, 1000));
    }
    watch();
"""
DELTAS = """
    const book = { bids: new Map(), seq: 0 };
    function watch() {
      const socket = new WebSocket("wss://venue.example/book");
      socket.on("message", (data) => {
        const delta = JSON.parse(data);
        CHECK
        book.seq = delta.seq;
        book.bids.set(delta.price, delta.size);
      });
    }
    watch();
"""
MARKETS = """
    async function follow() {
      const markets = await venue.fetchMarkets();
      const next = markets.find((market) => market.expiry > Date.now());
      const socket = new WebSocket("wss://venue.example/" + next.id);
      socket.on("message", (data) => {});
    }
"""
RECOVER = """
    try { await venue.createOrder(market, "market", "buy", 1, undefined, { clientOrderId: order.id }); } catch (error) {
      const fills = await venue.fetchMyTrades(market);
      order.filled = fills.FILTER.reduce((sum, fill) => sum + fill.amount, 0);
    }
"""
TEST_429 = """
    import { send } from "./bot";
    it("waits", async () => {
      globalThis.fetch = async () => new Response("", { status: 429 });
      expect(await send("/orders", {})).toBe(undefined);
    });
"""
TEST_DROP = """
    import { collect } from "./feed";
    it("reconnects", () => { collect(); sockets[0].emit("close"); expect(sockets.length).toBe(2); });
"""
PENDING = "const pendingOrders = new Map();"
IF_PENDING = "if (pendingOrders.has(market)) return;"
PEND = REST.replace("orders.", "pendingOrders.")
SAVE = 'fs.writeFileSync("pending.json", JSON.stringify([...pendingOrders]));'
RELOAD = """
    import fs from "node:fs";
    for (const [market, order] of JSON.parse(fs.readFileSync("pending.json"))) pendingOrders.set(market, order);
"""
WINDOWED = 'import { observe, prices } from "./window";'
ONE_PRICE = 'import ccxt from "ccxt"; observe((await new ccxt.binance().fetchTicker("A")).last);'
COVER = 'await venue.createOrder(market, "STOP_MARKET", "sell", 1, undefined, { stopPrice: 90 });'
KEPT_PRICE = """
    prices = {}
    def refresh():
        try: prices["A"] = venue.fetch_ticker("A")["last"]
        except ccxt.NetworkError: pass
"""


def hyperliquid(then):
    """Its `market_open` is immediate-or-cancel, though no argument says so."""
    lines = ["from hyperliquid.exchange import Exchange", 'reply = Exchange(None).market_open("ETH", True, 1)', then]
    return {"bot.py": "\n".join(lines)}


def cancelling(cancel):
    return ts_trader(trade=f"if (orders.has(market)) {{\n{cancel}\norders.delete(market); return; }}\n{REST}")


def recovering(filter):
    trade = "const order = { id: randomUUID(), filled: 0 }; orders.set(order.id, order);" + RECOVER
    return ts_trader(trade=trade.replace("FILTER", filter))


LIVE = {
    "trade-path": {
        "PASS": [ts_trader(), py_trader()],
        "REVIEW": [INERT, ts_trader() | {"broken.py": "def cancel_order(:\n"}],
    },
    "console-output": {
        "PASS": [ts_trader(top='function unused() { console.log("x"); } // console.log')],
        "WARN": [ts_trader(start='console.log("up");'), py_trader(start='print("up")')],
    },
    "other-chains": {
        "N/A": [ts_trader()],
        "WARN": [
            ts_trader(
                top="let paused = false;", decide="if (ticker.bid > ticker.ask) paused = true; if (paused) return;"
            )
        ],
    },
    "live-parity": {
        "PASS": [ts_trader(trade=f"if (settings.dryRun) return;\n{SUBMIT}")],
        "REVIEW": [ts_trader(trade=f"if (settings.dryRun) return;\n{HOLD}")],
        "FAIL": [
            ts_trader(trade=f"if (!settings.dryRun && ticker.last > settings.maxExposure) return;\n{SUBMIT}"),
            py_trader(trade='size = 1 if DRY_RUN else 50\nvenue.create_order(market, "market", "buy", size)'),
        ],
        "N/A": [ts_trader(start='if (settings.dryRun) console.warn("dry run");')],
    },
    "promoted-settings": {
        "PASS": [
            sheet(params={"max_price": 90})
            | ts_trader(top="const config = { maxPrice: 90 };", decide="if (ticker.last > config.maxPrice) return;")
        ],
        "FAIL": [
            sheet(params={"maxPrice": 90})
            | py_trader(top="MAX_PRICE = 95", decide='if ticker["last"] > MAX_PRICE: return')
        ],
        "decoy": [sheet(params={"maxPrice": 90}) | ts_trader(top="const config = { maxPrice: 90 };")],
    },
    "market-rotation": {
        "PASS": [ts_trader(top=MARKETS, start="setInterval(follow, 60000);")],
        "FAIL": [ts_trader(top=MARKETS + "function rotate() { setInterval(follow, 60000); }", start="await follow();")],
        "N/A": [ts_collector()],
    },
    "timestamp-comparison": {
        "PASS": [ts_trader(decide="if (Date.parse(ticker.datetime) < Date.now()) return;")],
        "FAIL": [
            ts_trader(decide="if (ticker.datetime < new Date().toISOString()) return;"),
            py_trader(
                top="from datetime import datetime",
                decide='if ticker["datetime"] == datetime.now().isoformat(): return',
            ),
        ],
        "WARN": [ts_trader(start="(await venue.fetchMyTrades()).sort((a, b) => a.time.localeCompare(b.time));")],
        "decoy": [ts_trader(top="function late(t) { return Date.parse(t.time) < Date.now(); }")],
    },
    "warm-up": {
        "PASS": [
            ts_trader(top="const prices = [];", decide=WINDOW + "if (prices.length < 50) return;" + BELOW_MEAN),
            ts_trader(
                top="const prices = [];",
                decide=WINDOW + BELOW_MEAN,
                start=HISTORY,
            ),
        ],
        "WARN": [
            ts_trader(
                top=f"const prices = []; async function warmUp() {{ {HISTORY} }}",
                decide=WINDOW + BELOW_MEAN,
            ),
            py_trader(
                top="prices = []",
                decide='prices.append(ticker["last"])\nif ticker["last"] > sum(prices) / len(prices): return',
            ),
        ],
        "decoy": [
            {"window.ts": "export const prices = []; export function observe(price) { prices.push(price); }"}
            | {"study.ts": WINDOWED + ONE_PRICE}
            | ts_trader(top=WINDOWED, decide="observe(ticker.last);" + BELOW_MEAN)
        ],
        "N/A": [ts_trader(decide="const prices = [];" + WINDOW + BELOW_MEAN)],
    },
    "credential-preflight": {
        "PASS": [ts_trader(start="await venue.fetchBalance();"), py_trader(start="venue.fetch_balance()")],
        "REVIEW": [
            ts_trader(start="try { await venue.fetchBalance(); } catch {}"),
            ts_trader(start="venue.fetchBalance();"),
            ts_trader(top="setTimeout(() => venue.fetchBalance(), 500);"),
            py_trader(start="if len(sys.argv) > 1: venue.fetch_balance()"),
        ],
        "FAIL": [
            ts_trader(top="async function preflight() { await venue.fetchBalance(); } // getBalance"),
            py_trader() | {"check.py": "import ccxt\nccxt.binance().fetch_balance()\n"},
        ],
        "decoy": [ts_trader(top="const CHECKS = false;", start="if (CHECKS) await venue.fetchBalance();")],
    },
    "awaited-updates": {
        "PASS": [ts_trader()],
        "WARN": [
            ts_trader(
                top=f"async function enter(market) {{ {HOLD} }}",
                decide="if (positions.has(market)) return;",
                trade="enter(market);",
            )
        ],
    },
    "ambiguous-submit": {
        "PASS": [ts_trader(trade=TESTED)],
        "REVIEW": [ts_trader(trade=TESTED, loop='try { await tick("A"); } catch {}')],
        "FAIL": [
            ts_trader(
                trade=f"try {{ {SUBMIT} }} catch {{}} positions.set(market, {{ size: 1 }});".replace("1", "ticker.last")
            )
        ],
        "decoy": [ts_trader(trade=TESTED.replace('throw new Error("not filled")', 'console.warn("not filled")'))],
    },
    "protected-positions": {
        "N/A": [ts_trader()],
        "FAIL": [ts_trader(trade=f"{SUBMIT}\ntry {{ {COVER} }} catch {{}}")],
    },
    "tracked-orders": {
        "N/A": [ts_trader()],
        "WARN": [
            ts_trader(
                top='let stopId; export async function end() { await venue.cancelOrder(stopId, "BTC/USD"); }',
                trade=f"const stop = {COVER}\nstopId = stop.id;",
            )
        ],
    },
    "fresh-data": {
        "N/A": [ts_trader()],
        "WARN": [
            py_trader(
                top=KEPT_PRICE,
                loop='refresh()\nvenue.create_order("A", "limit", "buy", 1, prices["A"] * 0.999)',
            )
        ],
    },
    "terminal-status": {
        "PASS": [
            ts_trader(trade=TESTED),
            hyperliquid('if "error" in reply["response"]["data"]["statuses"][0]: raise RuntimeError(reply)'),
            py_trader(
                top='def is_done(order):\n    return order.get("status") == "closed"',
                trade='if not is_done(venue.create_order(market, "market", "buy", 1)): sys.exit(1)',
            ),
        ],
        "REVIEW": [
            ts_trader(
                trade=REST,
                decide='if (orders.get(market)?.status === "open") return;',
            )
        ],
        "N/A": [ts_trader()],
        "FAIL": [
            ts_trader(trade=f"{IOC}\nreturn {{ id: reply.id, filled: reply.filled }}; // status, remaining"),
            py_trader(
                trade='reply = venue.create_order(market, "market", "buy", 1)\nreturn {"filled": reply["filled"]}'
            ),
        ],
    },
    "restart-guard": {
        "PASS": [
            ts_trader(start='if ((await venue.fetchOpenOrders()).length) throw new Error("open orders");'),
            ts_trader(top=PENDING + RELOAD, decide=IF_PENDING, trade=PEND + SAVE),
        ],
        "REVIEW": [ts_trader(start="await venue.fetchOpenOrders();")],
        "WARN": [ts_trader(top=PENDING, decide=IF_PENDING, trade=PEND)],
    },
    "scoped-recovery": {
        "PASS": [recovering("filter((fill) => fill.order === order.id)")],
        "FAIL": [recovering("slice(0) /* by order id */")],
    },
    "fatal-errors": {
        "PASS": [
            ts_trader(
                top=FATAL,
                trade=HALTING,
                loop='try { await tick("A"); } catch (e) { if (e instanceof TradingHaltError) throw e; }',
            )
        ],
        "WARN": [ts_trader(top=FATAL, trade=HALTING, loop='try { await tick("A"); } catch (e) { /* throw e */ }')],
    },
    "shutdown": {
        "PASS": [
            ts_trader(top=STOP, start='process.on("SIGINT", stop);', trade=SUBMIT + BOOK),
            py_trader(
                top="def stop(*_):\n    if not positions: sys.exit(0)",
                start="signal.signal(signal.SIGINT, stop)\npositions.update(venue.fetch_positions())",
            ),
        ],
        "FAIL": [
            ts_trader(top=STOP, trade=SUBMIT + BOOK),
            ts_trader(start='process.on("SIGINT", async () => { await venue.cancelAllOrders(); process.exit(0); });'),
            ts_trader(
                start='process.on("SIGINT", () => { if (positions.size) console.warn("open"); process.exit(0); });'
            ),
        ],
        "REVIEW": [
            py_trader(
                loop='try: tick("A")\nexcept KeyboardInterrupt: venue.create_order("A", "market", "sell", 1); raise'
            ),
            py_trader(
                top="import asyncio",
                loop='try: tick("A")\nfinally: asyncio.run(asyncio.to_thread(venue.create_order, "A", "market"))',
            ),
        ],
    },
    "close-parity": {
        "PASS": [
            ts_trader(
                top=f"async function close(market) {{ {TESTED.replace('buy', 'sell')} }}",
                trade=TESTED + "await close(market);",
            )
        ],
        "FAIL": [
            ts_trader(
                top=f"async function close(market) {{ {SUBMIT.replace('buy', 'sell')} }}",
                trade=TESTED + "await close(market);",
            )
        ],
    },
    "verified-cancel": {
        "PASS": [cancelling(CANCEL)],
        "decoy": [{"bot.py": "from ib_async import IB\nib = IB()\nib.cancelOrder(ib.placeOrder(c, o).order)\n"}],
        "FAIL": [cancelling(f"try {{ {CANCEL} }} catch {{}}")],
        "REVIEW": [cancelling(f"try {{ {CANCEL} }} catch {{}} // graphlens: ignore[swallowed-error] it is fine")],
    },
    "ioc-remainder": {
        "PASS": [ts_trader(trade=f'{IOC}\nif (reply.remaining > 0 && reply.status !== "canceled") process.exit(1);')],
        "FAIL": [ts_trader(trade=f"{IOC} // the venue cancels the remaining size"), hyperliquid("")],
        "REVIEW": [
            ts_trader(trade=IOC.replace('"IOC"', "process.env.TIF")),
            ts_trader(trade=IOC.replace('timeInForce: "IOC"', "...JSON.parse(process.argv[2])")),
        ],
        "N/A": [ts_trader()],
    },
    "cluster-cap": {
        "PASS": [
            ts_trader(
                top=CLUSTERS,
                loop=EACH_MARKET,
                trade=HOLD,
                decide="""
                    let clusterExposure = 0;
                    for (const [other, held] of positions)
                      if (clusterOf[other] === clusterOf[market]) clusterExposure += held.size;
                    if (clusterExposure + 1 > limits.maxCluster) return;
                """,
            )
        ],
        "WARN": [ts_trader(top=CLUSTERS, loop=EACH_MARKET, trade=HOLD)],
    },
    "repeat-alert": {
        "PASS": [ts_trader(top=ALERT, trade=SUBMIT + "noteEntry();")],
        "WARN": [
            ts_trader(top=ALERT),
            ts_trader(top=ALERT.replace(".length > 5", "[0] > 5"), trade=SUBMIT + "noteEntry();"),
        ],
    },
    "rate-limit": {
        "PASS": [
            ts_raw(throttled=THROTTLED.replace("WAIT", "100 * 2 ** attempt")),
            ts_raw(throttled=THROTTLED.replace("WAIT", 'Number(response.headers.get("Retry-After")) * 1000')),
        ],
        "WARN": [
            ts_raw(throttled=THROTTLED.replace("WAIT", "1000 /* Retry-After */")),
            ts_raw(
                top="const settings = { retryAfter: 5 };", throttled=THROTTLED.replace("WAIT", "settings.retryAfter")
            ),
        ],
        "FAIL": [py_trader(trade='requests.post("https://venue.example/orders", json={"side": "buy"})  # 429')],
        "REVIEW": [
            ts_trader(),
            ts_raw(throttled='if (response.status === 429) throw new Error("slow down");'),
            {"page.js": 'setInterval(() => fetch("/api/orders", { method: "POST", body: "{}" }), 1000);'},
        ],
        "decoy": [
            ts_raw(
                top="async function wait(response, attempt) { if (response.status === 429) await sleep(2 ** attempt); }"
            )
        ],
    },
    "rate-limit-test": {
        "PASS": [ts_raw() | {"bot.test.ts": TEST_429}],
        "WARN": [
            ts_raw() | {"bot.test.ts": TEST_429.replace("it(", "it.skip(")},
            ts_raw() | {"bot.test.ts": TEST_429.replace("status: 429", "status: 200 /* 429 */")},
            ts_raw() | {"bot.test.ts": TEST_429.replace('await send("/orders", {})', "1")},
        ],
    },
    "idempotency-keys": {
        "PASS": [
            py_trader(
                trade='venue.create_order(market, "market", "buy", 1, None, {"clientOrderId": str(uuid.uuid4())})'
            )
        ],
        "WARN": [ts_trader(trade=f"const clientOrderId = randomUUID();\n{SUBMIT}")],
        "FAIL": [
            ts_trader(trade=f"for (let attempt = 0; attempt < 3; attempt++) try {{ {SUBMIT} return; }} catch {{}}")
        ],
    },
    "stream-reconnect": {
        "PASS": [ts_collector(closed='socket.on("close", () => setTimeout(collect, 1000));')],
        "FAIL": [ts_collector(closed='socket.on("close", () => { /* reconnect */ });')],
    },
    "sequence-gap": {
        "PASS": [ts_trader(top=DELTAS.replace("CHECK", "if (delta.seq !== book.seq + 1) return socket.close();"))],
        "FAIL": [ts_trader(top=DELTAS.replace("CHECK", "// sequenceGap"))],
    },
    "replayed-events": {
        "PASS": [ts_trader(top=FILLS.replace("CHECK", "if (seen.has(fill.id)) return; seen.add(fill.id);"))],
        "WARN": [ts_trader(top=FILLS.replace("CHECK", "// seen.has(fill.id)"))],
    },
    "reconnect-test": {
        "PASS": [ts_collector() | {"feed.test.ts": TEST_DROP}],
        "WARN": [ts_collector() | {"feed.test.ts": TEST_DROP.replace('sockets[0].emit("close")', "database.close()")}],
        "FAIL": [ts_trader(top=DELTAS.replace("CHECK", ""))],
    },
    "clock-drift": {
        "PASS": [ts_trader(top=CLOCK, start="await checkClock(); setInterval(checkClock, 60 * 60 * 1000);")],
        "WARN": [
            ts_trader(top=CLOCK),
            ts_trader(top=CLOCK, start="await checkClock();"),
            ts_trader(top=CLOCK, start="await checkClock(); setInterval(checkClock, 61 * 60 * 1000);"),
        ],
        "REVIEW": [
            ts_trader(top=CLOCK, start="await checkClock(); setInterval(checkClock, Number(process.env.EVERY));")
        ],
        "FAIL": [ts_trader() | {"graphlens.toml": "[audit]\ntime_sensitive = true\n"}],
    },
    "audit-log": {
        "PASS": [ts_raw(top=AUDIT, before="audit({ path, order });", after="audit({ reply });")],
        "WARN": [
            ts_raw(top=AUDIT),
            ts_raw(top=AUDIT, before="audit({ path, order });"),
            ts_raw(top=AUDIT, before='audit({ event: "sent" });', after='audit({ event: "answered" });'),
        ],
    },
    "supervised": {
        "PASS": [
            ts_trader() | {"bot.service": "[Service]\nRestart=always\n"},
            ts_trader() | {"compose.yaml": "services:\n  app:\n    build: .\n    restart: unless-stopped\n"},
        ],
        "WARN": [
            ts_trader() | {"bot.service": "[Service]\n# Restart=always\n"},
            ts_trader() | {"compose.yaml": "services:\n  db:\n    image: postgres\n    restart: always\n"},
        ],
    },
}
