import { config } from "./config.js";
import { log } from "./log.js";
import type { Portfolio } from "./portfolio.js";
import type { Intent } from "./types.js";

export class RiskManager {
  private entryTimes: number[] = [];

  constructor(private readonly portfolio: Portfolio) {}

  allows(intent: Intent): boolean {
    if (intent.side === "sell") return true;
    const notional = intent.size * intent.price;
    const cluster = config.clusters[intent.market];
    const related = config.markets.filter((market) => config.clusters[market] === cluster);
    return (
      this.portfolio.exposure([intent.market]) + notional <= config.maxPerMarket &&
      this.portfolio.exposure(related) + notional <= config.maxPerCluster
    );
  }

  noteEntry(intent: Intent): void {
    if (intent.side === "sell") return;
    this.entryTimes = this.entryTimes.filter((time) => Date.now() - time < 3_600_000);
    this.entryTimes.push(Date.now());
    if (this.entryTimes.length > config.maxEntriesPerHour) {
      log("warn", "the same signal keeps firing", { entries: this.entryTimes.length });
    }
  }
}
