import { readFileSync, writeFileSync } from "node:fs";
import { DipStrategy } from "./strategy.js";
import type { Position, Quote } from "./types.js";

function score(quotes: Quote[]): object {
  const strategy = new DipStrategy();
  const held = new Map<string, Position>();
  const trades: object[] = [];
  let profit = 0;
  for (let i = 0; i < quotes.length - 1; i++) {
    const quote = quotes[i];
    strategy.observe(quote);
    const intent = strategy.decide(quote, held.get(quote.market));
    if (!intent) continue;
    if (intent.side === "buy" && quotes[i + 1].bid < quote.bid) continue;
    const position = held.get(intent.market);
    if (position) {
      profit += (intent.price - position.entryPrice) * position.size;
      held.delete(intent.market);
    } else {
      held.set(intent.market, { size: intent.size, entryPrice: intent.price });
    }
    trades.push({ time: quote.time, market: intent.market, side: intent.side, price: intent.price, size: intent.size });
  }
  return { scoredAt: new Date().toISOString(), totalTrades: trades.length, profit, trades };
}

const lines = readFileSync("data/quotes.jsonl", "utf8").trim().split("\n");
writeFileSync(process.argv[2], JSON.stringify(score(lines.map((line) => JSON.parse(line)))));
