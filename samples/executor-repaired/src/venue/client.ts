import { randomUUID } from "node:crypto";
import { RefusedError } from "../errors.js";
import type { Intent, Order, Quote } from "../types.js";
import { request, withRetry } from "./http.js";

export class Venue {
  quote(market: string): Promise<Quote> {
    return request("GET", `/ticker/${market}`);
  }

  recentQuotes(market: string): Promise<Quote[]> {
    return request("GET", `/ticker/${market}/history`);
  }

  balance(): Promise<{ available: number; locked: number }> {
    return request("GET", "/balance");
  }

  openOrders(): Promise<Order[]> {
    return request("GET", "/orders?status=open");
  }

  async serverTime(): Promise<number> {
    return (await request("GET", "/time")).epochMs;
  }

  async place(intent: Intent): Promise<string> {
    const clientOrderId = randomUUID();
    const reply = await withRetry(() => request("POST", "/orders", { ...intent, type: "limit", clientOrderId }));
    if (reply.status !== "open") throw new RefusedError(`order refused: ${reply.reason}`);
    return reply.orderId;
  }

  async cancel(orderId: string): Promise<void> {
    const reply = await request("DELETE", `/orders/${orderId}`);
    if (reply.status !== "cancelled") throw new Error(`cancel refused: ${reply.reason}`);
  }
}
