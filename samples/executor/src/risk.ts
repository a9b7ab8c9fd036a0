import { config } from "./config.js";
import type { Intent } from "./types.js";

export class RiskManager {
  private readonly exposure = new Map<string, number>();

  allows(intent: Intent): boolean {
    const held = this.exposure.get(intent.market) ?? 0;
    return intent.side === "sell" || held + intent.size * intent.price <= config.maxPerMarket;
  }

  reserve(intent: Intent): void {
    const notional = intent.size * intent.price * (intent.side === "buy" ? 1 : -1);
    this.exposure.set(intent.market, (this.exposure.get(intent.market) ?? 0) + notional);
  }
}
