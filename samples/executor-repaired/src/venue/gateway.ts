import { RefusedError, UnreconciledOrderError } from "../errors.js";
import { log } from "../log.js";
import type { Intent } from "../types.js";
import type { Venue } from "./client.js";

/** The one door to the venue, so that every order is logged. */
export class Gateway {
  constructor(private readonly venue: Venue) {}

  async submit(intent: Intent): Promise<string> {
    try {
      const orderId = await this.venue.place(intent);
      log("info", "order placed", { orderId });
      return orderId;
    } catch (error) {
      if (error instanceof RefusedError) throw error;
      throw new UnreconciledOrderError(`an order in ${intent.market} may have landed: ${error}`);
    }
  }

  async withdraw(orderId: string): Promise<void> {
    try {
      await this.venue.cancel(orderId);
    } catch (error) {
      log("warn", "cancel failed", { orderId, error: String(error) });
      throw error;
    }
  }
}
