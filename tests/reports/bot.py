"""A generated bot with some fifty plain swallowed cancels, and a document that describes a part of it."""

#: Some are the ends of others, one is very long, and one is all wide letters.
DESKS = ("executor", "mmExecutor", "sniperExecutor", "WWWMMMWWWMMM", "reconcileEveryOpenOrderAcrossAllOfTheVenues")
DESKS += tuple(f"desk{number}" for number in range(10))
LINE_END = "and this is where the long line ends"
LONG_COMMENT = f"// {'a long line goes on, ' * 40}{LINE_END}"
OVERVIEW = """\
# Architecture

```mermaid
flowchart LR
  Planner --> Gateway
  Gateway --> Reporter
```

The Planner sends orders to the Gateway. The Gateway sends each result to the Reporter.
"""
GATEWAY = """\
import ccxt from "ccxt";

const exchange = new ccxt.kraken();

export class Gateway {
  async cancel(id: string) {
    await exchange.cancelOrder(id, "BTC/USD");
  }
}
"""
HEAD = """\
import { Gateway } from "../gateway";

const gateway = new Gateway();
export const openOrders = new Map<string, number>();
"""
CHAIN = """
async function cancel{number}(id: string) {{
  try {{
    await gateway.cancel(id);
  }} catch (error) {{
    console.error("cancel {number} failed", error); {comment}
  }}
}}

export async function withdraw{number}(id: string) {{
  await cancel{number}(id);
  openOrders.delete(id); // of {desk}
}}
"""


def chains_in(desk):
    """The first desks have most, so that some parts are worse than others."""
    return {0: 13, 1: 9, 2: 5}.get(DESKS.index(desk), 2)


def desk_source(desk):
    chains = (CHAIN.format(number=n, desk=desk, comment="" if n else LONG_COMMENT) for n in range(chains_in(desk)))
    return HEAD + "".join(chains)


FILES = {
    "package.json": "{}",
    "docs/architecture.md": OVERVIEW,
    "src/gateway.ts": GATEWAY,
    "src/planner.ts": "".join(f'import * as {desk} from "./desks/{desk}";\n' for desk in DESKS)
    + "\nexport class Planner {\n  async sweep(id: string) {\n"
    + "".join(f"    await {desk}.withdraw0(id);\n" for desk in DESKS)
    + "  }\n}\n",
    **{f"src/desks/{desk}.ts": desk_source(desk) for desk in DESKS},
}


def write_bot(folder):
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder
