"""Writes inputs of any size, in which every unit holds a chain, so that the work grows with the input."""

import random
from datetime import datetime, timedelta
from pathlib import Path

TYPESCRIPT = {
    "venue.ts": """\
import ccxt from "ccxt";

export class Venue$ {
  private exchange = new ccxt.kraken();

  async place(market: string, size: number, price: number) {
    return this.exchange.createOrder(market, "limit", "buy", size, price);
  }

  async cancel(id: string, market: string): Promise<void> {
    try {
      await this.exchange.cancelOrder(id, market);
    } catch (error) {
      console.warn(`desk $ could not cancel ${id}`, error);
    }
  }
}
""",
    "quoter.ts": """\
import { Venue$ } from "./venue";

export class Quoter$ {
  private openOrders = new Map<string, { market: string; size: number }>();

  constructor(private venue: Venue$) {}

  async requote(market: string, size: number, price: number): Promise<void> {
    for (const [id, order] of this.openOrders) {
      await this.venue.cancel(id, order.market);
      this.openOrders.delete(id);
    }
    const placed = await this.venue.place(market, size, price);
    this.openOrders.set(placed.id, { market, size });
  }
}

const quoter = new Quoter$(new Venue$());
setInterval(() => quoter.requote("M$/USD", 1, 100), 1000);
""",
}
PYTHON = {
    "__init__.py": "",
    "venue.py": """\
import ccxt


class Venue$:
    def __init__(self):
        self.exchange = ccxt.kraken()

    def place(self, market, size, price):
        return self.exchange.create_order(market, "limit", "buy", size, price)

    def cancel(self, order_id, market):
        try:
            self.exchange.cancel_order(order_id, market)
        except Exception as error:
            print("desk $ could not cancel", error)
""",
    "quoter.py": """\
from .venue import Venue$


class Quoter$:
    def __init__(self, venue: Venue$):
        self.venue = venue
        self.open_orders = {}

    def requote(self, market, size, price):
        for order_id in list(self.open_orders):
            self.venue.cancel(order_id, market)
            del self.open_orders[order_id]
        placed = self.venue.place(market, size, price)
        self.open_orders[placed["id"]] = size


if __name__ == "__main__":
    Quoter$(Venue$()).requote("M$/USD", 1, 100)
""",
}
#: One program: every strategy trades through one client, and books in one account.
CORE = {
    "venue.ts": TYPESCRIPT["venue.ts"].replace("Venue$", "Venue").replace("desk $", "the desk"),
    "account.ts": """\
export class Account {
  openOrders = new Map<string, { market: string; size: number }>();
  positions = new Map<string, number>();

  book(id: string, market: string, size: number) {
    this.openOrders.set(id, { market, size });
    this.positions.set(market, (this.positions.get(market) ?? 0) + size);
  }
}
""",
}
STRATEGY = {
    "strategy.ts": """\
import { Account } from "../account";
import { Venue } from "../venue";

export class Strategy$ {
  private orderId = "";

  constructor(private venue: Venue, private account: Account) {}

  async tick(price: number): Promise<void> {
    if ((this.account.positions.get("M$/USD") ?? 0) > 10) return;
    await this.venue.cancel(this.orderId, "M$/USD");
    this.account.openOrders.delete(this.orderId);
    const placed = await this.venue.place("M$/USD", 1, price);
    this.orderId = placed.id;
    this.account.book(placed.id, "M$/USD", 1);
  }
}
""",
}
MAIN = """\
import { Account } from "./account";
import { Venue } from "./venue";
%s
const venue = new Venue();
const account = new Account();
const strategies = [%s];

setInterval(async () => {
  for (const strategy of strategies) await strategy.tick(100);
}, 1000);
"""
DOCUMENT = """
## Desk $

```mermaid
flowchart LR
    app[App $] -->|order| risk[Risk Check $]
    plans[Planner $] -->|order| router[Router $]
    risk -->|approved order| router
    router --> venue[(Exchange $)]
    router --> book[(Order Book $)]
```

Router $ retries an order three times after a timeout. If a cancel fails, Router $ logs the error and carries on.
Risk Check $ verifies the position limit.
"""


def _source(folder: Path, units: int, prefix: str, files: dict[str, str]) -> None:
    for unit in range(units):
        (desk := folder / f"{prefix}{unit}").mkdir()
        for name, text in files.items():
            (desk / name).write_text("${".join(part.replace("$", str(unit)) for part in text.split("${")))


def typescript(folder: Path, units: int) -> None:
    _source(folder, units, "desk", TYPESCRIPT)


def python(folder: Path, units: int) -> None:
    _source(folder, units, "bot", PYTHON)


def connected(folder: Path, units: int) -> None:
    _source(folder, units, "strategy", STRATEGY)
    imports = "".join(f'import {{ Strategy{unit} }} from "./strategy{unit}/strategy";\n' for unit in range(units))
    made = "".join(f"\n  new Strategy{unit}(venue, account)," for unit in range(units))
    for name, text in {**CORE, "main.ts": MAIN % (imports, made)}.items():
        (folder / name).write_text(text)


def document(folder: Path, units: int) -> None:
    sections = (DOCUMENT.replace("$", str(unit)) for unit in range(units))
    (folder / "ARCHITECTURE.md").write_text("# Architecture\n" + "".join(sections))


def ledger(folder: Path, units: int) -> None:
    """Each order is submitted and filled. One in a thousand was cancelled in between."""
    chance, start = random.Random(0), datetime(2025, 1, 1)
    with (folder / "orders.csv").open("w") as stream:
        stream.write("time,event,order_id,fill_id,market,side,quantity,price,fee\n")
        for unit in range(units):
            terms = f"M{unit // 2 % 20}-USD,{('buy', 'sell')[unit % 2]},2,{chance.uniform(90, 110):.2f}"
            for step, event in enumerate(["submitted", *["cancelled"] * (unit % 1000 == 7), "filled"]):
                time = (start + timedelta(seconds=10 * unit + step)).isoformat()
                fill, fee = (f"f{unit}", "0.1") if event == "filled" else ("", "")
                stream.write(f"{time}Z,{event},o{unit},{fill},{terms},{fee}\n")
