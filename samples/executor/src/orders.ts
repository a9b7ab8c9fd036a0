import { config } from "./config.js";
import { record } from "./journal.js";
import type { Fill, Intent, Order } from "./types.js";
import type { Gateway } from "./venue/gateway.js";

export class OrderManager {
  private readonly orders = new Map<string, Order>();

  constructor(private readonly gateway: Gateway) {}

  isWorking(market: string): boolean {
    return this.orders.get(market)?.status === "open";
  }

  async place(intent: Intent): Promise<void> {
    const id = await this.gateway.submit(intent);
    this.orders.set(intent.market, { ...intent, id, status: "open", placedAt: Date.now() });
    record("placed", { orderId: id, ...intent });
  }

  onFill(fill: Fill): void {
    const order = this.orders.get(fill.market);
    if (order?.id === fill.orderId && fill.remaining === 0) order.status = "filled";
  }

  async cancelStale(): Promise<void> {
    for (const order of this.orders.values()) {
      if (order.status !== "open" || Date.now() - order.placedAt < config.orderTtlMs) continue;
      await this.gateway.withdraw(order.id);
      order.status = "cancelled";
      record("cancelled", { orderId: order.id, market: order.market });
    }
  }
}
