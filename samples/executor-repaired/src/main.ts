import { setTimeout as sleep } from "node:timers/promises";
import { config } from "./config.js";
import { UnreconciledOrderError } from "./errors.js";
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
const risk = new RiskManager(portfolio);
const strategy = new DipStrategy();

async function trade(market: string): Promise<void> {
  const quote = await venue.quote(market);
  strategy.observe(quote);
  if (orders.isWorking(market)) return;
  const intent = strategy.decide(quote, portfolio.position(market));
  if (!intent || !risk.allows(intent)) return;
  await orders.place(intent);
  risk.noteEntry(intent);
}

async function checkClock(): Promise<void> {
  const drift = Math.abs((await venue.serverTime()) - Date.now());
  if (drift > config.maxClockDriftMs) throw new Error(`the clock is ${drift} ms from the venue's`);
}

function shutDown(): void {
  if (portfolio.exposure(config.markets) > 0 || orders.hasWorking()) {
    log("warn", "positions or orders are open: not stopping");
    return;
  }
  process.exit(0);
}

async function main(): Promise<void> {
  const { available, locked } = await venue.balance();
  if (available < config.capital) throw new Error(`only ${available} is available`);
  const resting = await venue.openOrders();
  if (locked > 0 || resting.length > 0) throw new Error("an earlier run left positions or orders open");
  await checkClock();
  setInterval(checkClock, config.clockCheckMs);
  for (const market of config.markets) {
    for (const quote of await venue.recentQuotes(market)) strategy.observe(quote);
  }
  process.on("SIGINT", shutDown);
  process.on("SIGTERM", shutDown);
  watchFills(portfolio, orders);
  while (true) {
    try {
      await orders.cancelStale();
      for (const market of config.markets) await trade(market);
    } catch (error) {
      if (error instanceof UnreconciledOrderError) throw error;
      log("error", "tick failed", { error: String(error) });
    }
    await sleep(config.tickMs);
  }
}

await main();
