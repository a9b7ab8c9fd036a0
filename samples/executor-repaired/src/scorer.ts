import { readFileSync, writeFileSync } from "node:fs";
import { config } from "./config.js";
import { DipStrategy } from "./strategy.js";
import type { Position, Quote } from "./types.js";

function score(quotes: Quote[]): object {
  const strategy = new DipStrategy();
  const held = new Map<string, Position>();
  const trades: object[] = [];
  let cash = config.capital;
  let emptyBooks = 0;
  let fees = 0;
  for (const quote of quotes) {
    if (quote.bidSize <= 0 || quote.askSize <= 0) {
      emptyBooks += 1;
      continue;
    }
    strategy.observe(quote);
    const intent = strategy.decide(quote, held.get(quote.market));
    if (!intent) continue;
    const depthConsumedFraction = intent.size / (intent.side === "buy" ? quote.askSize : quote.bidSize);
    const notional = intent.size * intent.price;
    const fee = notional * config.feeRate;
    if (intent.side === "buy") {
      if (cash < notional + fee) continue;
      cash -= notional + fee;
      held.set(intent.market, { size: intent.size, entryPrice: intent.price });
    } else {
      cash += notional - fee;
      held.delete(intent.market);
    }
    fees += fee;
    trades.push({ time: quote.time, ...intent, fee, depthConsumedFraction });
  }
  const settledWindows = new Set(quotes.map((quote) => `${quote.market} ${quote.time.slice(0, 10)}`)).size;
  return { totalTrades: trades.length, settledWindows, profit: cash - config.capital, fees, emptyBooks, trades };
}

const lines = readFileSync("data/quotes.jsonl", "utf8").trim().split("\n");
const quotes: Quote[] = lines.map((line) => JSON.parse(line));
quotes.sort((a, b) => Date.parse(a.time) - Date.parse(b.time));
writeFileSync(process.argv[2], JSON.stringify(score(quotes)));
