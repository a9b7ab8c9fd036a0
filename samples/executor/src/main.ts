import { setTimeout as sleep } from "node:timers/promises";
import { config } from "./config.js";
import { watchFills } from "./fills.js";
import { log } from "./log.js";
import { OrderManager } from "./orders.js";
import { Portfolio } from "./portfolio.js";
import { RiskManager } from "./risk.js";
import { DipStrategy } from "./strategy.js";
import { Venue } from "./venue/client.js";
import { Gateway } from "./venue/gateway.js";

const venue = new Venue();
const orders = new OrderManager(new Gateway(venue));
const portfolio = new Portfolio();
const risk = new RiskManager();
const strategy = new DipStrategy();

async function trade(market: string): Promise<void> {
  const quote = await venue.quote(market);
  strategy.observe(quote);
  if (orders.isWorking(market)) return;
  const intent = strategy.decide(quote, portfolio.position(market));
  if (!intent || !risk.allows(intent)) return;
  await orders.place(intent);
  risk.reserve(intent);
}

async function main(): Promise<void> {
  watchFills(portfolio, orders);
  while (true) {
    try {
      await orders.cancelStale();
      for (const market of config.markets) await trade(market);
    } catch (error) {
      log("error", "tick failed", { error: String(error) });
    }
    await sleep(config.tickMs);
  }
}

await main();
