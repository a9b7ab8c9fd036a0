export const config = {
  restUrl: "https://api.venue.example/v1",
  streamUrl: "wss://stream.venue.example/v1",
  apiKey: process.env.VENUE_API_KEY ?? "",
  markets: ["BTC-USD", "ETH-USD", "SOL-USD"],
  entryDip: 0.004,
  takeProfit: 0.006,
  stopLoss: 0.004,
  stake: 1000,
  maxPerMarket: 2000,
  orderTtlMs: 30_000,
  tickMs: 5_000,
};
