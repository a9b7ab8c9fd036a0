import type { Fill, Position } from "./types.js";

export class Portfolio {
  private readonly positions = new Map<string, Position>();

  position(market: string): Position | undefined {
    return this.positions.get(market);
  }

  apply(fill: Fill): void {
    const position = this.positions.get(fill.market) ?? { size: 0, entryPrice: fill.price };
    if (fill.side === "buy") position.entryPrice = fill.price;
    position.size += fill.side === "buy" ? fill.size : -fill.size;
    this.positions.set(fill.market, position);
  }
}
