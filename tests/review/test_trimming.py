from textwrap import dedent

import pytest

from graphlens.review.trimming import idle_lines

#: A line that a question leaves out starts with a minus.
PYTHON = '''
    def sell(order):
-       """Sells.

-       At once."""
-       # first
        query = """
            # no comment
        """
-       logger.info(
-           "selling (%s", order,
-       )
        try:
            send("#1")  # last
        except Exception:
            print("failed",
-                 order)
-           log.error("again")
        logger.info(await cancel(order))
        print(order); forget(order)
'''
SCRIPT = """
-   /** Sells.
-    * At once. */
    async function sell(order) {
      const glob = "src/*", url = "https://venue";
-     console.log(`selling ${order}
-       now`);
      const total = price
        * size;
      if (order.done)
        console.log("done");
      send(order).catch((error) =>
        logger.warn(error)
      );
      console.log(`${await cancel(order)}`);
-     // last
    }
"""


@pytest.mark.parametrize("marked", [PYTHON, SCRIPT], ids=["python", "script"])
def test_comments_and_logging_go_and_whatever_acts_stays(marked):
    lines = dedent(marked.replace("\n-", "\n ")).split("\n")
    expected = {number for number, line in enumerate(marked.split("\n"), 1) if line[:1] in ("-", "")}
    assert idle_lines(lines, is_python=marked is PYTHON) == expected
