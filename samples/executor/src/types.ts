export type Side = "buy" | "sell";

export interface Quote {
  market: string;
  time: string;
  bid: number;
  ask: number;
  bidSize: number;
  askSize: number;
}

export interface Intent {
  market: string;
  side: Side;
  price: number;
  size: number;
}

export interface Order extends Intent {
  id: string;
  status: "open" | "filled" | "cancelled";
  placedAt: number;
}

export interface Fill extends Intent {
  fillId: string;
  orderId: string;
  fee: number;
  remaining: number;
}

export interface Position {
  size: number;
  entryPrice: number;
}
