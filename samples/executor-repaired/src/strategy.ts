import { config } from "./config.js";
import type { Intent, Position, Quote } from "./types.js";

/** Buys a dip below the recent average, and sells at a fixed gain or loss. */
export class DipStrategy {
  private readonly windows = new Map<string, number[]>();

  observe(quote: Quote): void {
    const prices = this.windows.get(quote.market) ?? [];
    prices.push(quote.ask);
    if (prices.length > 60) prices.shift();
    this.windows.set(quote.market, prices);
  }

  decide(quote: Quote, position?: Position): Intent | undefined {
    const { market, bid, ask } = quote;
    if (position && position.size > 0) {
      const gain = bid / position.entryPrice - 1;
      if (gain < config.takeProfit && gain > -config.stopLoss) return undefined;
      return { market, side: "sell", price: bid, size: position.size };
    }
    const prices = this.windows.get(market) ?? [];
    const average = prices.reduce((sum, price) => sum + price, 0) / prices.length;
    if (ask > average * (1 - config.entryDip)) return undefined;
    return { market, side: "buy", price: ask, size: config.stake / ask };
  }
}
