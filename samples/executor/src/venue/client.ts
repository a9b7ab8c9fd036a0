import type { Intent, Quote } from "../types.js";
import { request, withRetry } from "./http.js";

export class Venue {
  quote(market: string): Promise<Quote> {
    return request("GET", `/ticker/${market}`);
  }

  async place(intent: Intent): Promise<string> {
    const reply = await withRetry(() => request("POST", "/orders", { ...intent, type: "limit" }));
    if (reply.status !== "open") throw new Error(`order refused: ${reply.reason}`);
    return reply.orderId;
  }

  async cancel(orderId: string): Promise<void> {
    const reply = await request("DELETE", `/orders/${orderId}`);
    if (reply.status !== "cancelled") throw new Error(`cancel refused: ${reply.reason}`);
  }
}
